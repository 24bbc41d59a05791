"""Train CausalVAE's encoder and decoder, with labels that say what each latent means."""

import torch
from torch import Tensor

from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.measurement.neural.autoencoder import Belief, combine, divergence
from mc2vae_plugin.measurement.neural.channel import NeuralChannel
from mc2vae_plugin.measurement.neural.choices import Choice
from mc2vae_plugin.measurement.neural.start import new_channel
from mc2vae_plugin.measurement.neural.trainer import Schedule, split_rows, train

#: Factors for whatever the labels leave out.
_PRIVATE = 4
#: The reconstruction counts as at most this many columns. Pixels are far from independent, and
#: at full weight they would pay the private factors to copy the concepts.
_EFFECTIVE_COLUMNS = 32
#: The chance that a label is swapped for another subject's.
_SWAP = 0.25
_SCHEDULE = Schedule(rounds=40, steps=100, batch_size=32, learning_rate=0.03, tolerance=0.3)


@torch.no_grad()
def train_concept_channel(
    x: Tensor,
    labels: Tensor,
    reach: Tensor,
    info: ChannelInfo,
    choice: Choice,
    generator: torch.Generator,
) -> NeuralChannel:
    """Return a channel whose latents are the standardised `labels` (n, C), which may have gaps.

    The loss is minus the ELBO of `p(x | z)`, in which a known label stands in for its latent,
    plus `-log q(labels | x)`, which teaches the encoder. Some labels are swapped between
    subjects, and the columns beyond their `reach` (C, p) must still come out right.
    """
    channel = _blank_channel(x, labels, info, choice, generator)
    networks, reading = channel.networks, channel.read(x, x[:, :0])
    given = torch.cat([labels, labels.new_full((len(x), _PRIVATE), torch.nan)], dim=1).float()[None]
    is_concept = networks.is_latent > 0
    reach = torch.nn.functional.pad(reach.float(), (0, 0, 0, _PRIVATE))
    weight = min(1, _EFFECTIVE_COLUMNS / x.shape[1])

    def loss(rows: Tensor, source: torch.Generator = generator) -> Tensor:
        encoded = networks.encode(reading.take(rows))
        known, values = ~given[:, rows].isnan(), given[:, rows].nan_to_num()
        prior = Belief(torch.zeros_like(values), torch.ones_like(values))
        noise = torch.randn(values.shape, generator=source, dtype=values.dtype).to(x.device)
        z, posterior = networks.draw(encoded, combine(encoded, prior), noise)
        mean, precision = posterior
        surprise = 0.5 * (precision * (values - mean) ** 2 - precision.log())
        cost = torch.where(known, surprise, divergence(posterior, prior)).sum(dim=2)
        z = torch.where(known, values, z)
        swapped = (torch.rand(z.shape, generator=source) < _SWAP).to(x.device) & is_concept
        unmoved = encoded._replace(seen=encoded.seen * (swapped.float() @ reach == 0))
        fit = networks.log_likelihood(unmoved, torch.where(swapped, z.roll(1, dims=1), z))
        return (cost - weight * fit).mean()

    training, held_out = split_rows(len(x), generator, x.device)
    train(
        networks,
        loss,
        training,
        _SCHEDULE,
        generator,
        name="CausalVAE",
        held_out=lambda: float(loss(held_out[:512], torch.Generator().manual_seed(0))),
    )
    _calibrate(channel, x, labels)
    return channel.requires_grad_(False)


def _blank_channel(
    x: Tensor, labels: Tensor, info: ChannelInfo, choice: Choice, generator: torch.Generator
) -> NeuralChannel:
    """Return an untrained channel, whose guide only says how much of `x` a subject has."""
    d, size = labels.shape[1], labels.shape[1] + _PRIVATE
    channel = new_channel(info, choice, d, _PRIVATE, size, 0, generator).to(x.device)
    loadings = torch.randn(x.shape[1], size, generator=generator) / x.shape[1] ** 0.5
    channel.guide.loadings.copy_(loadings[:, :d])
    channel.guide.private_loadings.copy_(loadings[:, d:])
    channel.guide.offset.copy_(x.nanmean(dim=0).nan_to_num())
    channel.networks.coupling.requires_grad_(False)
    return channel


def _calibrate(channel: NeuralChannel, x: Tensor, labels: Tensor) -> None:
    """Regress each raw score on its own label. Labels may determine one another."""
    score, information = channel.raw_score(x, x[:, :0])
    for j, (raw, label) in enumerate(zip(score.T, labels.T, strict=True)):
        rows = ~label.isnan() & (information[:, j] > 0)
        raw, label = raw[rows], label[rows]
        spread = torch.stack([label, raw]).cov()
        undo = spread[0, 0] / spread[0, 1]
        channel.calibration[0, j] = label.mean() - undo * raw.mean()
        channel.calibration[1 + j, j] = undo
        error = channel.calibration[0, j] + undo * raw - label
        channel.relative_precision[j, j] = 1 / (error**2 * information[rows, j]).mean()
