"""MC²VAE, the default method: measure the channels, weigh the graphs, and join the two."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.posterior import ARROW_BAR, LINK_BAR, GraphPosterior
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.measure import measure
from mc2vae_plugin.methods.bootstrap import refit
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.panel.dynamics import Dynamics
from mc2vae_plugin.panel.whole_visits import visit_layer
from mc2vae_plugin.structure.estimate import GraphEstimate
from mc2vae_plugin.structure.findings import Findings, conclude
from mc2vae_plugin.structure.layer import curved_layer, linear_layer
from mc2vae_plugin.structure.search import build_score, explore
from mc2vae_plugin.structure.withholding import temper
from mc2vae_plugin.text import counted

DESIGNS = ("groups", "sample_weight", "time", "conditions", "targets")
#: The most columns of a table that may pass for channels without being declared so.
MOST_UNGROUPED = 100
#: The resamples that the posterior is averaged over. They leave a support uncertain by up to 0.03.
RESAMPLES = 128
#: More direct edges a channel than this earn a note.
_DENSE = 4
_TEMPERED = (
    " Dependence between the channels' noises showed that the model is inexact, so the arrows' "
    "supports were lowered towards those at an effective sample size of {:,.0f}."
)


@torch.no_grad()
def fit(
    cohort: Cohort,
    *,
    knowledge: Constraints,
    seed: int,
    bootstrap: int | None = None,
    n_jobs: int | None = None,
    latents: str | int | Mapping[str, int | str] = "auto",
    anchors: Mapping[str, str] | None = None,
    reliability: Mapping[str, float] | None = None,
    decoder: Any = None,
    device: str = "cpu",
) -> Fit:
    """Fit MC²VAE. By default tables get linear decoders, and images convolutional ones."""
    options: dict[str, Any] = {"anchors": anchors, "reliability": reliability}
    options |= {
        "latents": _with_all_arms(latents, cohort, knowledge),
        "decoder": decoder,
        "device": device,
    }
    measurement, dynamics, evidence, allowed = _evidence(cohort, knowledge, seed, options)
    notes = (*measurement.notes, *(dynamics.notes(cohort.names) if dynamics else ()))
    score, refits, lag_support = build_score(evidence, allowed), 0, None
    resamples = 0 if bootstrap == 0 else RESAMPLES
    if bootstrap:
        quick = partial(_refit, knowledge=knowledge, options=options)
        posterior, lag_support, refits, failures = refit(quick, cohort, seed, bootstrap, n_jobs)
        notes += failures
    else:
        posterior = explore(score, resamples, seed)
    tempered = temper(score, posterior, evidence, allowed, resamples, seed)
    findings = conclude(score, posterior, tempered.supports, cohort.names, allowed, evidence)
    curves, member, curved, lagged = findings.curves, findings.member, None, None
    description = _description(bootstrap is None, refits, bool(dynamics), tempered.worth)
    if dynamics:
        moments, description = dynamics.moments, dynamics.description + description
        lagged = dynamics.lagged(posterior).resampled(lag_support)
        weights = GraphEstimate(moments, member).weights
        layer = visit_layer(measurement, weights, dynamics.panel, dynamics.row_moments)
        model = measurement.model.with_layer(layer)
    else:
        moments = findings.moments
        measurement = replace(measurement, evidence=replace(evidence, moments=moments))
        curved = curves and curved_layer(measurement, member, curves)
        model = measurement.model.with_layer(curved or linear_layer(measurement, member))
    means = measurement.messages.posterior_means(model)
    if not model.covariate_mean.is_cpu:
        model.cpu()
    own_notes = _notes(findings, posterior, knowledge, model.layer.curved, tempered.worth)
    return Fit(
        findings.graph,
        means,
        oriented_by=findings.oriented_by,
        moments=moments,
        model=model,
        notes=(*own_notes, *notes),
        posterior=tempered.posterior,
        supports=tempered.supports,
        refits=refits,
        member=member,
        straightened=curves.straightened if curves and curved else None,
        description=description,
        leaks=measurement.leaks,
        odd_subjects=dict(zip(*(x.tolist() for x in measurement.odd_subjects), strict=True)),
        lagged=lagged,
        panel=dynamics.panel if dynamics else None,
        row_moments=dynamics.row_moments if dynamics else None,
    )


def _evidence(
    cohort: Cohort, knowledge: Constraints, seed: int, options: Mapping[str, Any]
) -> tuple[Measurement, Dynamics | None, Evidence, Constraints]:
    """Measure the channels. With visits, the graph is sought in what is new at each."""
    measurement = measure(cohort, seed=seed, **options)
    if cohort.design.time is not None:
        dynamics = Dynamics.fit(cohort, measurement, knowledge.randomised)
        allowed = dynamics.constrained(knowledge, cohort.names)
        return measurement, dynamics, dynamics.evidence, allowed
    return measurement, None, measurement.evidence, knowledge


def _refit(cohort: Cohort, *, seed: int, knowledge: Constraints, options: Mapping[str, Any]) -> Fit:
    """Return as much of a quick fit as a bootstrap reads."""
    _, dynamics, evidence, allowed = _evidence(cohort, knowledge, seed, options)
    posterior = explore(build_score(evidence, allowed), 0, seed)
    graph = posterior.supports.draw(cohort.names, allowed.forbidden)
    lagged = dynamics.lagged(posterior) if dynamics else None
    return Fit(graph, evidence.scores, posterior=posterior, lagged=lagged)


def _with_all_arms(
    latents: str | int | Mapping[str, int | str], cohort: Cohort, knowledge: Constraints
) -> str | int | Mapping[str, int | str]:
    """Give a randomised category a latent for each contrast of its arms, however small."""
    arms = {
        info.name: len(info.columns)
        for info, randomised in zip(cohort.channels, knowledge.randomised, strict=True)
        if randomised and info.discrete and len(info.columns) > 1
    }
    if isinstance(latents, Mapping):
        return {**arms, **latents}
    return arms if arms and latents == "auto" else latents


def _notes(
    findings: Findings,
    posterior: GraphPosterior,
    knowledge: Constraints,
    curved: bool,
    worth: float | None,
) -> Iterator[str]:
    names, apart = findings.graph.nodes, knowledge.forbidden & knowledge.forbidden.T
    for i, j in np.argwhere(np.triu(apart & (posterior.supports.link > LINK_BAR))):
        yield (
            f"The data show a link between {names[i]} and {names[j]}, which your knowledge "
            "forbids, so it is not drawn. They may share a hidden cause."
        )
    anywhere = posterior.probability(np.asarray(posterior.links.any(axis=1))) > LINK_BAR
    for m in np.flatnonzero(anywhere & ~(posterior.supports.link > LINK_BAR).any(axis=1)):
        yield (
            f"{names[m]} is probably linked to the other channels, but the data do not say to "
            "which, so it has no edge. Its candidates are among the near misses."
        )
    lost = (posterior.supports.direction > ARROW_BAR) & ~findings.graph.arrows
    if worth and (withheld := int((lost & (findings.graph.marks != 0)).sum())):
        yield (
            "The channels depend on each other in ways that the model lacks, so for directions the "
            f"study counts as {worth:,.0f} subjects, and {counted(withheld, 'more link')} had to "
            "be left undirected. If you know the order in time, give it as tiers."
        )
    if findings.curves and not curved:
        yield (
            "Some mechanisms are curved, but too unstable to simulate from. The graph allows for "
            "the curves; weights, effects and interventions use straight lines."
        )
    if findings.member.dag.sum() > _DENSE * len(names):
        yield (
            "The graph is very dense, so its search was rough and its arrows deserve no trust. "
            "Hidden common causes do this: group columns that measure one thing into a channel."
        )


def _description(resampled: bool, refits: int, panel: bool, worth: float | None) -> tuple[str, ...]:
    averaged = (
        f"The posterior was averaged over {refits} bootstrap refits, each on 63% of the subjects."
        if refits
        else f"The posterior was averaged over {RESAMPLES} resamples of the subjects' scores."
        if resampled
        else "The posterior was not averaged over resamples, so it takes the model at its word."
    )
    return (
        "Graphs, with or without hidden common causes, were weighed by their approximate "
        "posterior probability, allowing for measurement error"
        + (
            "." if panel else " and, where the data showed them, for curves and non-Gaussian noise."
        ),
        averaged + (_TEMPERED.format(worth) if worth else ""),
        f"A link is drawn if its support is over {LINK_BAR:.0%}, and an arrow if the data compel "
        f"it in over {ARROW_BAR:.0%} of the posterior.",
    )
