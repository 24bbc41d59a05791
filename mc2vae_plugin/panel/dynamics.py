"""From the evidence of a long table to that of its innovations, and to its lagged effects."""

from dataclasses import dataclass, replace

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.limits import refuse_above
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.names import listing
from mc2vae_plugin.panel.cross_lagged import CrossLagged, Estimate
from mc2vae_plugin.panel.lagged import Lagged, weigh_lags
from mc2vae_plugin.panel.scores import Scores
from mc2vae_plugin.panel.visits import Visits, changing

#: The fit's cost grows as the fifth power of the latents and the square of a series' steps. So
#: longer runs of visits are cut into series, which loses one transition a cut.
_MOST_LATENTS, _MOST_STEPS, _MOST_SCORES = 30, 10, 120


@dataclass(frozen=True)
class Dynamics:
    """A fitted cross-lagged model of the channels that change between visits."""

    #: About what is new at each visit. Its graph holds the same-visit edges.
    evidence: Evidence
    #: Which channels change, (M,), and the typical change of each of their latents.
    changes: Bools
    scale: Floats
    estimate: Estimate
    step: float

    @classmethod
    def fit(cls, cohort: Cohort, measurement: Measurement) -> "Dynamics":
        """Fit the model to every row's scores, less the covariates' effects."""
        design, moments = cohort.design, measurement.evidence.moments
        assert design.group is not None
        changes = changing(cohort)
        kept = changes[moments.owner]
        remedy = "Use fewer channels, or latents=1."
        refuse_above(_MOST_LATENTS, int(kept.sum()), "latents that change between visits", remedy)
        visits = Visits.of(design, min(_MOST_STEPS, _MOST_SCORES // int(kept.sum())))

        scores = Scores.of(cohort, measurement, kept)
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
        drift = visits.spread(visits.drift, 0.0)
        estimate = CrossLagged(y, level, scores.errors, scores.doubt, drift, weights, True).fit(unit)
        evidence = _innovations(measurement, cohort, visits, estimate, scores, kept)
        return cls(evidence, changes, scores.scale, estimate, visits.step)

    def constrained(self, knowledge: Constraints, names: tuple[str, ...]) -> Constraints:
        """Return the knowledge, and that a channel without change has no edge."""
        fixed = ~np.outer(self.changes, self.changes) & ~np.eye(len(names), dtype=bool)
        for i, j in np.argwhere(knowledge.required & fixed):
            raise InputError(
                f"Knowledge requires {names[i]} -> {names[j]}, but one of them does not change "
                "between visits, so with time= it has no edges. Drop that edge, or use groups=."
            )
        forbidden, randomised = knowledge.forbidden | fixed, knowledge.randomised | ~self.changes
        return replace(knowledge, forbidden=forbidden, randomised=randomised)

    def lagged(self, posterior: GraphPosterior, knowledge: Constraints) -> Lagged:
        """Return the lagged effects, given the posterior over same-visit graphs."""
        owner = self.evidence.moments.owner
        barred = knowledge.randomised & ~np.eye(len(self.changes), dtype=bool)
        found = weigh_lags(self.estimate, owner[self.changes[owner]], self.scale, posterior, barred)
        return Lagged(found[0], found[1], found[2], self.step)

    def notes(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Name the channels that were not followed over time."""
        fixed = [names[m] for m in np.flatnonzero(~self.changes)]
        return (
            f"Without change between visits, and so without edges: {listing(fixed)}. That says "
            "nothing of their effects, which count as lasting traits; groups= in place of time= "
            "shows them.",
        ) * bool(fixed)


def _innovations(
    measurement: Measurement,
    cohort: Cohort,
    visits: Visits,
    estimate: Estimate,
    scores: Scores,
    kept: Bools,
) -> Evidence:
    """Return evidence whose moments are the innovations', and as uncertain as the fit found."""
    old, (lags, covariance) = measurement.evidence.moments, estimate.value
    scale, usual = scores.scale, np.array([np.median(at[at >= 0]) for at in scores.level.T], int)
    error = positive_definite(scores.errors[usual, np.arange(len(usual))] + estimate.noise, 0.0)
    error = error + lags.T @ error @ lags  # both visits' errors blur an innovation
    later = np.lexsort([visits.position, visits.series])
    later = later[visits.position[later] > 0]
    # A whitened covariance of n rows has variance 1 / n off its diagonal.
    whiten = np.linalg.inv(np.linalg.cholesky(positive_definite(covariance + error, 1e-6)))
    variances = ((whiten @ estimate.nominal[:, 1] @ whiten.T) ** 2).sum(axis=0)
    n = 1 / max(
        np.triu(variances, 1).sum() / max(len(lags) * (len(lags) - 1) / 2, 1), 1 / len(later)
    )

    later = later[:: -(-len(later) // len(measurement.evidence.weights))]
    # Channels without change keep their places as independent noise, which joins no edge.
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((len(later), len(kept)))
    rows[:, kept] = estimate.innovations[visits.series[later], visits.position[later]] * scale
    rows[:, kept] += np.where(scores.level[later] > usual + 1, np.nan, 0)
    # The rows mix several visits' errors, so their bends say nothing of a mechanism. Random signs
    # remove those, and leave the second moments of every resample as they were.
    rows *= rng.choice([-1, 1], (len(rows), 1))
    square, fresh, blur = np.ix_(kept, kept), np.eye(len(kept)), np.zeros_like(old.error)
    fresh[square], blur[square] = (x * np.outer(scale, scale) for x in (covariance, error))
    explained = old.explained + (old.covariance - fresh).diagonal()
    moments = replace(old, n=n, covariance=fresh, error=blur, explained=explained.clip(0))
    design = cohort.design.take(later)
    weights = np.ones(len(later)) if design.weight is None else design.weight
    design = replace(design, condition=None, conditions=(), targets=None)
    return Evidence(moments, rows, rows, weights, design, np.zeros(len(old.sizes), dtype=bool))
