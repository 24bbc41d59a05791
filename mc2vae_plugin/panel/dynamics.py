"""From the evidence of a long table to that of its innovations, and to its lagged effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.limits import MIN_SUBJECTS, refuse_above
from mc2vae_plugin.measurement.calibration import Measurement, corrected_scores
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.names import listing
from mc2vae_plugin.panel.cross_lagged import CrossLagged, Estimate
from mc2vae_plugin.panel.innovations import effective_rows, new_evidence
from mc2vae_plugin.panel.lagged import Lagged, weigh_lags
from mc2vae_plugin.panel.schedules import followed, history
from mc2vae_plugin.panel.scores import Scores
from mc2vae_plugin.panel.two_visits import with_trait_doubt
from mc2vae_plugin.panel.visits import Visits
from mc2vae_plugin.panel.whole_visits import Panel, within_visits

#: The fit's cost grows as the fifth power of the latents and the square of a series' steps. So
#: longer runs of visits are cut into series, which loses one transition a cut.
_MOST_LATENTS, _MOST_STEPS, _MOST_SCORES = 30, 10, 120


@dataclass(frozen=True)
class Dynamics:
    """A fitted cross-lagged model of the channels that change between visits."""

    #: About what is new at each visit. Its graph holds the same-visit edges.
    evidence: Evidence
    panel: Panel
    #: Of whole rows, given the covariates and the drift.
    row_moments: EvidenceMoments
    #: The typical change of each latent that changes.
    scale: Floats
    estimate: Estimate
    step: float
    #: Whether enough subjects have the three visits that it takes to fit their traits.
    traits: bool

    @classmethod
    def fit(cls, cohort: Cohort, measurement: Measurement, randomised: Bools) -> "Dynamics":
        """Fit the model to every row's scores, less the covariates' effects."""
        design, moments = cohort.design, measurement.evidence.moments
        assert design.group is not None
        # The evidence holds a sample of the rows, which would break up the series.
        model, messages = measurement.model, measurement.messages.take(slice(None))
        raw, rows = corrected_scores(model, messages, measurement.robustness, measurement.unmix)
        changes = followed(cohort, raw, moments.owner, randomised)
        kept = changes[moments.owner]
        remedy = "Use fewer channels, or latents=1."
        refuse_above(_MOST_LATENTS, int(kept.sum()), "latents that change between visits", remedy)
        visits = Visits.of(design, min(_MOST_STEPS, _MOST_SCORES // int(kept.sum())), least=2)

        scores = Scores.of(rows, messages, cohort, measurement, kept)
        weights, unit = np.ones(visits.series.max() + 1), np.zeros(visits.series.max() + 1, int)
        unit[visits.series] = design.group
        if (unit[visits.series] != design.group).any():
            raise InputError(
                "groups= changes between one subject's visits. With time=, a group holds whole "
                "subjects: give each subject one group, such as their first."
            )
        if design.weight is not None:
            weights = np.bincount(visits.series, design.weight) / np.bincount(visits.series)
            weights *= weights.sum() / (weights @ weights)  # they sum to the effective number
        y, level = visits.spread(scores.values, np.nan), visits.spread(scores.level, -1)
        laid_out, drift = scores._replace(values=y, level=level), visits.spread(visits.drift, 0.0)
        arms = visits.spread(rows[:, randomised[moments.owner]], np.nan)
        drift = np.dstack([drift, history(arms)])
        traits = int((np.bincount(visits.series) >= 3).sum()) >= MIN_SUBJECTS
        estimate = CrossLagged(laid_out, drift, weights, traits).fit(unit)
        estimate = estimate if traits else with_trait_doubt(estimate)

        lags, new = np.zeros_like(moments.covariance), np.full((len(cohort), len(kept)), np.nan)
        lags[np.ix_(kept, kept)] = estimate.value[0] * scores.scale / scores.scale[:, None]
        new[:, kept] = estimate.innovations[visits.series, visits.position] * scores.scale
        new[visits.position == 0] = np.nan
        panel = Panel(changes, np.outer(randomised, changes), lags, new)
        evidence = new_evidence(measurement, cohort, visits, estimate, scores, panel)
        covariates = model.complete_covariates(messages.tensors(model.covariate_mean.device)[1])
        given = np.hstack([visits.drift, covariates.cpu().numpy()])
        whole = within_visits(moments, rows, given, design.weight, randomised[moments.owner])
        return cls(evidence, panel, whole, scores.scale, estimate, visits.step, traits)

    @property
    def moments(self) -> EvidenceMoments:
        """The evidence's moments, worth fewer rows if the sandwich says so."""
        moments = self.evidence.moments
        kept = self.panel.changes[moments.owner]
        total = (moments.covariance + moments.error)[np.ix_(kept, kept)]
        n = effective_rows(total / np.outer(self.scale, self.scale), self.estimate.robust)
        return replace(moments, n=min(n, moments.n))

    def constrained(self, knowledge: Constraints, names: tuple[str, ...]) -> Constraints:
        """Return the knowledge, and that a channel without change has no edge."""
        changes = self.panel.changes
        fixed = ~np.outer(changes, changes) & ~np.eye(len(names), dtype=bool)
        for i, j in np.argwhere(knowledge.required & fixed):
            raise InputError(
                f"Knowledge requires {names[i]} -> {names[j]}, but one of them does not change "
                "between visits, or was randomised, so with time= it has no edges. Drop that "
                "edge, or use groups=."
            )
        forbidden, randomised = knowledge.forbidden | fixed, knowledge.randomised | ~changes
        return replace(knowledge, forbidden=forbidden, randomised=randomised)

    def lagged(self, posterior: GraphPosterior) -> Lagged:
        """Return the lagged effects, given the posterior over same-visit graphs."""
        owner, changes = self.evidence.moments.owner, self.panel.changes
        found = weigh_lags(self.estimate, owner[changes[owner]], self.scale, posterior)
        return Lagged(found[0], found[1], found[2], self.step)

    def notes(self, names: tuple[str, ...]) -> Iterator[str]:
        """Name the channels that were not followed over time, and what two visits leave open."""
        if arms := [names[m] for m in np.flatnonzero(self.panel.arm_effects.any(axis=1))]:
            yield (
                f"Randomised, and so adjusted for and not drawn with edges: {listing(arms)}. That "
                "says nothing of their effects, which are in the table of effects."
            )
        if fixed := [names[m] for m in self.panel.traits]:
            yield (
                f"Without change between visits, and so without edges: {listing(fixed)}. That says "
                "nothing of their effects, which are estimated only if they were randomised."
            )
        if not self.traits:
            yield (
                "Two visits cannot tell a lasting trait from a lagged effect. Supports and "
                "standard errors allow for that, so real lagged edges are easily missed."
            )
            yield (
                "With two visits, a same-visit link shows only that two channels change together. "
                "If some subjects change faster than others, as when a disease advances, that "
                "alone links every channel that it moves, and the supports do not allow for it. "
                "A third visit tells such a pace from an effect."
            )

    @property
    def description(self) -> tuple[str, ...]:
        """What the methods paragraph says of the model."""
        model = (
            "a random-intercept cross-lagged model, with a common drift and one factor for each "
            "subject's own pace"
            if self.traits
            else "a cross-lagged model with a common drift, whose errors included the bias that "
            "lasting traits could cause"
        )
        return (
            f"The latents followed {model}. It was fitted with weak priors to all visits that took "
            "place. Each interval counted as the nearest whole number of median intervals, and at "
            "least one. The graph rests on the covariance of one visit's innovations; lagged "
            "effects are direct, and were averaged over that graph's posterior.",
        )
