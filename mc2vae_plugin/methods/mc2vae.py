"""MC²VAE, the default method: measure the channels, find the graph, and join the two."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.measurement.measure import Measurement, calibrate, measure
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.graph_finding import Findings, find_graph
from mc2vae_plugin.structure.layer import curved_layer, into_posterior_means, linear_layer

#: An evidence variance above this, on a latent of unit variance, earns a note.
_HOPELESS_ERROR = 10.0
#: So do more edges a channel than this.
_DENSE = 4


@torch.no_grad()
def fit(
    cohort: Cohort,
    *,
    knowledge: Constraints,
    seed: int,
    latents: str | int | Mapping[str, int | str] = "auto",
    decoder: Any = None,
    device: str = "cpu",
) -> Fit:
    """Fit MC²VAE. By default tables get linear decoders, and images convolutional ones.

    With linear decoders nothing is random, so `seed` has no effect.
    """
    _check_device(device)
    measurement = measure(cohort, latents, device)
    if decoder is None or isinstance(decoder, Mapping):
        images = {info.name: "conv" for info in cohort.channels if info.image_shape}
        decoder = {**images, **(decoder or {})} or "linear"
    if not (isinstance(decoder, str) and decoder == "linear"):
        measurement = _train(cohort, measurement, decoder, seed, device, latents != "auto")
    moments, model = measurement.moments, measurement.model

    values, (_, c) = measurement.scores, measurement.sample.tensors(torch.device(device))
    expected = model.layer.prior(c)[0].cpu().numpy()
    faithful = cache(partial(measurement.keeps_shape, cohort))
    findings = find_graph(Scores(values - expected, moments), values, knowledge, faithful)
    names, pattern = cohort.names, findings.pattern
    curved = findings.mechanisms and curved_layer(measurement, findings.mechanisms)
    model.layer = curved or linear_layer(measurement, pattern.dag())

    reasons = {(names[i], names[j]): word for (i, j), word in pattern.reasons().items()}
    means = into_posterior_means(model, measurement.evidence)
    notes = _notes(names, measurement, findings)
    if not model.covariate_mean.is_cpu:
        model.cpu()
    rivals = tuple(Graph(names, rival.marks) for rival in findings.rivals)
    return Fit(Graph(names, pattern.marks), means, reasons, moments, model, notes, rivals)


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (AssertionError, RuntimeError, TypeError) as error:  # torch raises all three
        raise InputError(
            f"The device {device!r} cannot be used: {str(error).splitlines()[0]}. "
            "Use 'cpu', or 'cuda' with a GPU build of torch."
        ) from error


def _train(
    cohort: Cohort, linear: Measurement, decoder: Any, seed: int, device: str, keep_latents: bool
) -> Measurement:
    """Train neural channels from the linear fit, and gather their evidence."""
    from mc2vae_plugin.measurement.neural.channel import NeuralChannel
    from mc2vae_plugin.measurement.neural.training import train_channels

    channels = train_channels(cohort, linear.model, decoder, seed, device, keep_latents).channels
    error_sd = [
        channel.mixing.cpu().numpy()
        if isinstance(channel, NeuralChannel)
        else linear.moments.error_sd[block]
        for channel, block in zip(channels, linear.evidence.blocks, strict=True)
    ]
    trained = calibrate(cohort, channels, np.concatenate(error_sd))
    return replace(trained, exact=linear.exact, straight=linear.straight)


def _notes(names: tuple[str, ...], measurement: Measurement, findings: Findings) -> tuple[str, ...]:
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
    if findings.mechanisms and not measurement.model.layer.curved:
        notes.append(
            "Some mechanisms are curved, but too unstable to simulate from. The graph allows for "
            "the curves; weights, effects and interventions use straight lines."
        )
    if findings.pattern.joined.sum() / 2 > _DENSE * len(names):
        notes.append(
            "The graph is very dense, so its search was rough and its arrows deserve no trust. "
            "Hidden common causes do this: group columns that measure one thing into a channel."
        )
    moments = measurement.moments
    for m in np.unique(moments.owner[moments.error.diagonal() > _HOPELESS_ERROR]):
        notes.append(
            f"A latent of {names[m]} is almost all measurement error, so its values mean little "
            "and its edges may be missed. Check the channel's columns, or ask for fewer latents."
        )
    if measurement.exact:
        notes.append(
            "Taken as exact, with no columns to spare for estimating measurement error: "
            f"{', '.join(measurement.exact)}. Noise in such a channel can leave false edges "
            "between its neighbours."
        )
    return tuple(notes)
