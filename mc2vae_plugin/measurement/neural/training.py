"""Train neural channels, starting from a linear fit."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.measurement.neural.calibration import calibrate_evidence
from mc2vae_plugin.measurement.neural.channel import NeuralChannel
from mc2vae_plugin.measurement.neural.choices import Choice, read_choices
from mc2vae_plugin.measurement.neural.joint import JointObjective
from mc2vae_plugin.measurement.neural.start import start_channel
from mc2vae_plugin.measurement.neural.trainer import Schedule, split_rows, train
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.model.channel import ChannelModel
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.model.vae import MultiChannelVAE

#: The networks are small, and gain nothing from more subjects than this.
_MOST_ROWS = 10_000
#: Two columns cannot tell a curve from noise.
_LEAST_COLUMNS = 3


@torch.no_grad()
def train_channels(
    cohort: Cohort,
    linear: MultiChannelVAE,
    decoder: Any,
    seed: int,
    device: str = "cpu",
    keep_latents: bool = False,
) -> MultiChannelVAE:
    """Return a new model with the channels that `decoder` asks for, and a free covariance.

    A latent that is only a bend of an earlier one is dropped, unless `keep_latents` is set.
    """
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randperm(len(cohort.sample), generator=generator)[:_MOST_ROWS]
    xs, c = as_tensors(cohort.sample.take(rows.numpy()), torch.device(device))
    model = copy.deepcopy(linear).to(device).requires_grad_(False)
    c = model.complete_covariates(c)
    model = _start(
        model, cohort, read_choices(decoder, cohort.channels), xs, c, generator, keep_latents
    )
    neural = [ch for ch in model.channels if isinstance(ch, NeuralChannel)]
    if not neural:
        return model

    objective = JointObjective(model, xs, c, generator)
    training, held_out = split_rows(len(c), generator, c.device)
    train(
        objective,
        objective.loss,
        training,
        _schedule(neural, objective.effective_columns()),
        generator,
        name="the neural channels",
        held_out=lambda: -objective.elbo(objective.renew(), held_out),
    )
    objective.hand_back()
    _calibrate(model, xs, c, generator)
    return model.requires_grad_(False)


def _schedule(channels: Sequence[NeuralChannel], columns: float) -> Schedule:
    small = all(channel.kind == "mlp" for channel in channels)
    return Schedule(
        rounds=60,
        steps=25 if small else 50,
        batch_size=128 if small else 64,
        learning_rate=0.03,
        tolerance=3e-4 * columns,
    )


def _start(
    linear: MultiChannelVAE,
    cohort: Cohort,
    choices: Sequence[Choice],
    xs: Sequence[Tensor],
    c: Tensor,
    generator: torch.Generator,
    keep_latents: bool,
) -> MultiChannelVAE:
    """Return the untrained model: neural channels where asked, and the kept latents' prior."""
    channels: list[ChannelModel] = []
    kept: list[int] = []
    for m, (info, choice, block) in enumerate(
        zip(cohort.channels, choices, linear.layer.blocks(), strict=True)
    ):
        channel, own = linear.channels[m], list(range(block.stop - block.start))
        assert isinstance(channel, LinearChannel)
        if len(info.columns) >= max(_LEAST_COLUMNS, len(own) + 1):
            if choice != "linear":
                channel, own = start_channel(
                    channel, info, choice, xs[m], c, generator, keep_latents
                )
        elif not isinstance(choice, str):
            raise InputError(
                f"Channel {info.name!r} has too few columns ({len(info.columns)}) for a neural "
                "decoder. Leave it out of decoder=."
            )
        channels.append(channel)
        kept += [block.start + j for j in own]

    layer = CausalLayer([channel.n_latents for channel in channels], c.shape[1])
    layer.requires_grad_(False).intercept.copy_(linear.layer.intercept[kept])
    layer.covariate_effects.copy_(linear.layer.covariate_effects[:, kept])
    layer.noise_root.copy_(torch.linalg.cholesky(linear.layer.prior(c)[1][kept][:, kept]))
    model = MultiChannelVAE(channels, layer).to(c.device)
    model.covariate_mean = linear.covariate_mean
    model.covariate_covariance = linear.covariate_covariance
    return model


def _calibrate(
    model: MultiChannelVAE, xs: Sequence[Tensor], c: Tensor, generator: torch.Generator
) -> None:
    mean, covariance = model.layer.prior(c)
    noise = torch.randn(mean.shape, generator=generator, dtype=mean.dtype).to(c.device)
    latents = mean + noise @ torch.linalg.cholesky(covariance).T
    for channel, x, block in zip(model.channels, xs, model.layer.blocks(), strict=True):
        if isinstance(channel, NeuralChannel):
            calibrate_evidence(channel, x, c, latents[:, block], generator)
