"""MC²VAE, the default method: measure the channels, find the graph, and join the two."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.fitting.layer import fit_layer
from mc2vae_plugin.fitting.measure import Measurement, calibrate, measure
from mc2vae_plugin.fitting.shape import keeps_shape
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.knowledge import Constraints
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.graph_finding import Findings, find_graph

#: A trained encoder's error variance is trusted to this share of itself.
_NEURAL_DOUBT = 0.2


@torch.no_grad()
def fit(
    cohort: Cohort,
    *,
    knowledge: Constraints,
    seed: int,
    latents: str | int | Mapping[str, int | str] = "auto",
    decoder: Any = "linear",
    device: str = "cpu",
) -> Fit:
    """Fit MC²VAE. With linear decoders nothing is random, so `seed` has no effect."""
    measurement = measure(cohort, latents, device)
    if not (isinstance(decoder, str) and decoder == "linear"):
        measurement = _train(cohort, measurement, decoder, seed, device, latents != "auto")
    moments, model = measurement.moments, measurement.model
    rows = slice(None, None, -(-len(cohort) // SAMPLE_ROWS))
    values = measurement.scores[rows]
    expected = model.layer.prior(measurement.evidence.covariates[rows])[0].cpu().numpy()
    scores = Scores(values - expected, moments, moments.plausible_covariance())
    findings = find_graph(
        scores, values, knowledge, cache(partial(keeps_shape, cohort, measurement))
    )
    model.layer = fit_layer(measurement, findings, rows)

    names, pattern = cohort.names, findings.pattern
    reasons = {(names[i], names[j]): pattern.reason(i, j) for i, j in np.argwhere(pattern.arrows)}
    means = _posterior_means(measurement)
    notes = _notes(names, measurement, findings)
    return Fit(Graph(names, pattern.marks), means, reasons, moments, model.cpu(), notes)


def _train(
    cohort: Cohort, linear: Measurement, decoder: Any, seed: int, device: str, keep_latents: bool
) -> Measurement:
    """Train neural channels from the linear fit, and gather their evidence."""
    from mc2vae_plugin.neural.training import train_channels

    channels = train_channels(cohort, linear.model, decoder, seed, device, keep_latents).channels
    error_sd = [
        linear.moments.error_sd[block][: channel.n_latents] * isinstance(channel, LinearChannel)
        for channel, block in zip(channels, linear.model.layer.blocks(), strict=True)
    ]
    doubt = [_NEURAL_DOUBT * (not isinstance(channel, LinearChannel)) for channel in channels]
    return calibrate(cohort, channels, np.concatenate(error_sd), doubt, linear.exact)


def _posterior_means(measurement: Measurement) -> Floats:
    """Return every subject's latents, with a bounded number of covariances in memory at once."""
    model, evidence = measurement.model, measurement.evidence
    n, size = measurement.scores.shape
    shared = all(len(message.precision) == 1 for message in evidence.messages)
    step = max(4_000_000 // (size if shared else size**2), 1)
    means = np.empty((n, size))
    for start in range(0, n, step):
        part = evidence.take(slice(start, start + step))
        posterior = model.layer.posterior(part.messages, model.complete_covariates(part.covariates))
        means[start : start + step] = posterior.mean.cpu().numpy()
    return means


def _notes(names: tuple[str, ...], measurement: Measurement, findings: Findings) -> tuple[str, ...]:
    notes = [
        f"The data show a direct link between {names[i]} and {names[j]}, which your knowledge "
        "forbids, so it is left out. They may share a hidden cause."
        for i, j in np.argwhere(findings.overruled)
    ]
    if measurement.exact:
        notes.append(
            "Taken as exact, with no columns to spare for estimating measurement error: "
            f"{', '.join(measurement.exact)}. Noise in such a channel can leave false edges "
            "between its neighbours."
        )
    return tuple(notes)
