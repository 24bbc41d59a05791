"""The preprint's Algorithm 1, as published (Al-Ali and Balelli, 2024)."""

import math
from dataclasses import replace
from numbers import Integral, Real

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.basis import CovariateBasis
from mc2vae_plugin.measurement.calibration import calibrate
from mc2vae_plugin.measurement.channel_factors import analyse, is_wide
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.methods.acyclicity import strongest_dag
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.methods.paper.network import PUBLISHED, PaperNetwork, train_paper
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.structure.layer import linear_layer

#: The preprint does not say which entries of A are edges. Its weights come out small.
THRESHOLD = 0.1


@torch.no_grad()
def fit(
    cohort: Cohort,
    *,
    seed: int,
    causal_layer: bool = True,
    epochs: int = PUBLISHED.rounds,
    learning_rate: float = PUBLISHED.learning_rate,
    threshold: float = THRESHOLD,
) -> Fit:
    """Train the preprint's model, and read the graph off its weights.

    `causal_layer=False` is its ablation, which has no edges.
    """
    _check(causal_layer, epochs, learning_rate, threshold)
    xs, c = as_tensors(cohort.sample, "cpu")
    c = c.nan_to_num()
    effects = [_covariate_effects(x, c) for x in xs]
    adjusted = [(x - c @ effect).numpy() for x, effect in zip(xs, effects, strict=True)]
    schedule = replace(PUBLISHED, rounds=int(epochs), learning_rate=float(learning_rate))
    network = train_paper(adjusted, seed, causal_layer, schedule)
    dag = strongest_dag(network.weights().numpy(), threshold)

    # Queries need a model whose encoders suit its prior, so the decoders get their exact ones.
    channels = [_linear_channel(network, m, effect) for m, effect in enumerate(effects)]
    measured = calibrate(cohort, channels, robustness=np.ones(len(cohort)))
    model = measured.model.with_layer(linear_layer(measured, Member.plain(dag)))
    return Fit(
        Graph(cohort.names, dag),
        measured.messages.posterior_means(model),
        moments=measured.evidence.moments,
        model=model,
        member=Member.plain(dag),
        notes=_notes(causal_layer, epochs, learning_rate, threshold),
    )


def _check(causal_layer: object, epochs: object, learning_rate: object, threshold: object) -> None:
    if not isinstance(causal_layer, bool | np.bool_):
        raise InputError(f"causal_layer must be True or False, not {causal_layer!r}.")
    if not isinstance(epochs, Integral) or int(epochs) < 1:
        raise InputError(f"epochs must be a whole number of at least 1, not {epochs!r}.")
    for name, value in (("learning_rate", learning_rate), ("threshold", threshold)):
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{name} must be a positive number, not {value!r}.")


def _covariate_effects(x: Tensor, c: Tensor) -> Tensor:
    """Return the columns' regression on the covariates, (q, p). The preprint has none."""
    if not c.shape[1]:
        return x[:0]
    design = CovariateBasis.of(c).within(~x.isnan().all(dim=1))
    return analyse(design.select(x), design, is_wide(x, design)).coefficients[1:]


def _linear_channel(network: PaperNetwork, m: int, effects: Tensor) -> LinearChannel:
    slopes, intercepts = network.decoder_means[:, network.member[:, m] > 0]
    channel = LinearChannel(len(slopes), 1, 0, len(effects)).requires_grad_(False)
    channel.offset.copy_(intercepts)
    channel.loadings.copy_(slopes[:, None] * (1 if slopes @ slopes.abs() >= 0 else -1))
    channel.covariate_loadings.copy_(effects)
    channel.log_noise.fill_(network.decoder_log_variances[1, m])  # its value at z = 0
    return channel


def _notes(causal: bool, epochs: int, learning_rate: float, threshold: float) -> tuple[str, ...]:
    training = (
        f"The linear multi-channel VAE of Al-Ali and Balelli (2024) was trained with Adam for "
        f"{epochs} epochs at a learning rate of {learning_rate:g}"
    )
    if not causal:
        return (f"{training}, with its causal layer switched off, so it has no edges.",)
    return (
        f"{training}, and causal weights above {threshold:g} were taken as edges.",
        "This method directs every edge, whether or not the data can tell its direction.",
    )
