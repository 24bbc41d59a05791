"""MC²VAE, the default method: measure the channels, find the graph, and join the two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.measurement.measure import measure
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.graph_finding import Findings, find_graph
from mc2vae_plugin.structure.layer import curved_layer, linear_layer

#: More edges a channel than this earn a note.
_DENSE = 4


@torch.no_grad()
def fit(
    cohort: Cohort,
    *,
    knowledge: Constraints,
    seed: int,
    latents: str | int | Mapping[str, int | str] = "auto",
    anchors: Mapping[str, str] | None = None,
    reliability: Mapping[str, float] | None = None,
    decoder: Any = None,
    device: str = "cpu",
) -> Fit:
    """Fit MC²VAE. By default tables get linear decoders, and images convolutional ones.

    With linear decoders nothing is random, so `seed` has no effect.
    """
    measurement = measure(
        cohort,
        latents,
        anchors=anchors,
        reliability=reliability,
        decoder=decoder,
        seed=seed,
        device=device,
    )
    evidence, moments = measurement.evidence, measurement.evidence.moments
    scores = Scores(evidence.residuals, moments)
    findings = find_graph(scores, evidence.scores, knowledge, evidence.keeps_shape)
    names, pattern = cohort.names, findings.pattern
    curved = findings.mechanisms and curved_layer(measurement, findings.mechanisms)
    model = measurement.model.with_layer(curved or linear_layer(measurement, pattern.dag()))

    reasons = {(names[i], names[j]): word for (i, j), word in pattern.reasons().items()}
    means = measurement.messages.posterior_means(model)
    notes = _notes(names, findings, model.layer.curved) + measurement.notes
    if not model.covariate_mean.is_cpu:
        model.cpu()
    rivals = tuple(Graph(names, rival.marks) for rival in findings.rivals)
    return Fit(Graph(names, pattern.marks), means, reasons, moments, model, notes, rivals)


def _notes(names: tuple[str, ...], findings: Findings, curved: bool) -> tuple[str, ...]:
    notes = [
        f"The data show a direct link between {names[i]} and {names[j]}, which your knowledge "
        "forbids, so it is left out. They may share a hidden cause."
        for i, j in np.argwhere(findings.overruled)
    ]
    if findings.traces.any():
        pairs = "; ".join(f"{names[i]} and {names[j]}" for i, j in np.argwhere(findings.traces))
        notes.append(
            "Some mechanisms are curved. These pairs look linked in a linear model, but explain "
            f"too little of each other once curves are allowed for: {pairs}."
        )
    if findings.mechanisms and not curved:
        notes.append(
            "Some mechanisms are curved, but too unstable to simulate from. The graph allows for "
            "the curves; weights, effects and interventions use straight lines."
        )
    if findings.pattern.joined.sum() / 2 > _DENSE * len(names):
        notes.append(
            "The graph is very dense, so its search was rough and its arrows deserve no trust. "
            "Hidden common causes do this: group columns that measure one thing into a channel."
        )
    return tuple(notes)
