"""The ELBO of a model with neural channels, arranged so that a training step is cheap.

A step trains each channel as a VAE whose prior is what the other channels say about its latents.
For that channel, this is the joint ELBO with the others held still. No gradient crosses channels,
so an encoder gains nothing by shifting its score to please a neighbour. Between rounds, the free
covariance takes a step of EM and those priors are renewed.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor, nn

from mc2vae_plugin.measurement.neural.autoencoder import Belief, Reading, combine, divergence
from mc2vae_plugin.measurement.neural.calibration import mixing
from mc2vae_plugin.measurement.neural.channel import NeuralChannel
from mc2vae_plugin.measurement.neural.networks import pad_and_join, stack, unstack
from mc2vae_plugin.model.causal_layer import CausalLayer, Posterior
from mc2vae_plugin.model.channel import Message
from mc2vae_plugin.model.vae import MultiChannelVAE

#: Held-out subjects are scored with this many draws each, the same ones every round.
_DRAWS = 2
#: An image's likelihood is scaled down to this much information about its weakest latent, but to
#: no less than this many pixels.
_IMAGE_INFORMATION, _LEAST_PIXELS = 2.0, 4


class _Group(nn.Module):
    """Channels whose networks run in one batched product."""

    def __init__(self, members: dict[int, NeuralChannel], xs: Sequence[Tensor], c: Tensor) -> None:
        super().__init__()
        self.members = members
        self.networks = stack([channel.networks for channel in members.values()])
        readings = [channel.read(xs[m], c) for m, channel in members.items()]
        self.reading = Reading(*map(pad_and_join, zip(*readings, strict=True)))
        self.prior = Belief(torch.zeros_like(self.reading.mean), torch.ones_like(self.reading.mean))
        first = next(iter(members.values()))
        self.weight = _pixel_weight(first, self.reading) if first.image_shape else 1.0

    def terms(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return the log-likelihood at one draw, (G, n), and the code's divergences, (G, n, Z)."""
        encoded = self.networks.encode(self.reading.take(rows))
        prior = Belief(*(part[:, rows] for part in self.prior))
        noise = torch.randn(prior.mean.shape, generator=generator, dtype=torch.float32)
        z, posterior = self.networks.draw(encoded, combine(encoded, prior), noise.to(rows.device))
        return self.weight * self.networks.log_likelihood(encoded, z), divergence(posterior, prior)

    def encode(self) -> tuple[Tensor, Tensor]:
        """Return the encoder's mean and information for every subject, each (G, n, Z)."""
        starts = range(0, self.reading.x.shape[1], 512)
        parts = [self.networks.encode(self.reading.take(slice(a, a + 512)))[2:] for a in starts]
        mean, information = (torch.cat(part, dim=1).double() for part in zip(*parts, strict=True))
        return mean, information

    def evidence(self) -> dict[int, Message]:
        """Return each member's evidence, with the encoder's own precision for each subject."""
        mean, information = self.encode()
        score = mean * (1 + information) / information.clamp_min(1e-30)
        sizes = [(m, channel.n_latents) for m, channel in self.members.items()]
        return {
            m: Message(score[g, :, :d], information[g, :, :d].diag_embed())
            for g, (m, d) in enumerate(sizes)
        }


class JointObjective(nn.Module):
    """Holds what training changes: the neural channels' networks and the free covariance."""

    def __init__(
        self, model: MultiChannelVAE, xs: Sequence[Tensor], c: Tensor, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.xs, self.c, self.generator = xs, c, generator
        self.layer = model.layer
        neural = {m: ch for m, ch in enumerate(model.channels) if isinstance(ch, NeuralChannel)}
        self.fixed = {m: ch for m, ch in enumerate(model.channels) if m not in neural}
        self.evidence = {m: channel.encode(xs[m], c) for m, channel in self.fixed.items()}

        def likeness(m: int) -> int:  # padding to a like width wastes at most a factor of four
            width = max(xs[m].shape[1], 32)
            return math.ceil(math.log(width, 4)) if neural[m].kind == "mlp" else -1 - m

        alike = groupby(sorted(neural, key=likeness), likeness)
        self.groups = [_Group({m: neural[m] for m in group}, xs, c) for _, group in alike]
        self.group_modules = nn.ModuleList(self.groups)

    def effective_columns(self) -> float:
        """Return how many columns the neural channels have, at their weights."""
        return sum(g.weight * float(g.reading.seen.amax(dim=1).sum()) for g in self.groups)

    def loss(self, rows: Tensor) -> Tensor:
        """Return minus the channels' ELBOs, a subject."""
        terms = [group.terms(rows, self.generator) for group in self.groups]
        return torch.stack([cost.sum() - fit.sum() for fit, cost in terms]).sum() / len(rows)

    def renew(self) -> Posterior:
        """Update the free covariance and each channel's prior, and return the joint posterior."""
        for group in self.groups:
            self.evidence |= group.evidence()
        messages = [self.evidence[m] for m in range(len(self.xs))]
        posterior = self.layer.posterior(messages, self.c)
        _maximise(self.layer, posterior, self.c)
        blocks = self.layer.blocks()
        for group in self.groups:
            for g, m in enumerate(group.members):
                others = _without(posterior, blocks[m], messages[m])
                for stored, value in zip(group.prior, others, strict=True):
                    stored[g, :, : value.shape[1]] = value
        return posterior

    def elbo(self, posterior: Posterior, rows: Tensor) -> float:
        """Return the model's mean ELBO on these rows."""
        mean, cov, c = posterior.mean[rows], posterior.cov[rows], self.c[rows]
        total = -self.layer.divergence(Posterior(mean, cov), c).sum()
        blocks = self.layer.blocks()
        for m, channel in self.fixed.items():
            own = mean[:, blocks[m]], cov[:, blocks[m], blocks[m]]
            total += channel.expected_log_likelihood(self.xs[m][rows], c, *own).sum()
        generator = torch.Generator().manual_seed(0)
        for group in self.groups:
            fit, cost = group.terms(rows.repeat(_DRAWS), generator)
            total += (fit.sum() - (cost * group.networks.is_private).sum()) / _DRAWS
        return float(total) / len(rows)

    def hand_back(self) -> None:
        """Copy the trained networks into the model's channels, and measure their mixing."""
        self.renew()
        for group in self.groups:
            codes, information = group.encode()
            for g, channel in enumerate(group.members.values()):
                unstack(group.networks, g, channel.networks)
                rows, d = information[g, :, 0] > 0, channel.n_latents
                s, h = codes[g, rows, :d], codes[g, rows, d : d + channel.n_private]
                channel.mixing = mixing(s, h, group.prior.mean[g, rows, :d].double())


def _pixel_weight(channel: NeuralChannel, reading: Reading) -> float:
    """Return the weight of an image's log-likelihood in training.

    At full weight the pixels drown the other channels, which alone can say what part of the code
    is the latent, and the latent ends up mixed with the private factors.
    """
    # The linear fit's many private factors make its net information too low a guess at what the
    # networks will reach, and ignoring them makes it too high.
    net = reading.information[0, :, : channel.n_latents].amax(dim=0)
    gross = (channel.guide.loadings**2 / channel.guide.noise_variance()[:, None]).sum(dim=0)
    information = float((net * gross).sqrt().min())
    return min(1.0, max(_IMAGE_INFORMATION / information, _LEAST_PIXELS / reading.x.shape[2]))


def _maximise(layer: CausalLayer, posterior: Posterior, c: Tensor) -> None:
    """The M step for the latents' regression on the covariates and their free covariance."""
    design = torch.cat([c.new_ones(len(c), 1), c], dim=1)
    solver = torch.linalg.pinv(design.T @ design, hermitian=True, rtol=1e-10)
    coefficients = solver @ (design.T @ posterior.mean)
    residual = posterior.mean - design @ coefficients
    layer.intercept.copy_(coefficients[0])
    layer.covariate_effects.copy_(coefficients[1:])
    covariance = residual.T @ residual / len(c) + posterior.cov.mean(dim=0)
    layer.noise_root.copy_(torch.linalg.cholesky(covariance))


def _without(posterior: Posterior, block: slice, own: Message) -> Belief:
    """Divide a channel's own evidence out of the posterior, and return each latent's margin."""
    mean, cov = posterior.mean[:, block], posterior.cov[:, block, block]
    invert = torch.reciprocal if mean.shape[1] == 1 else torch.linalg.inv
    spread = invert(invert(cov) - own.precision)
    pull = own.precision.diagonal(0, 1, 2) * (own.score - mean)
    return Belief(mean - (spread * pull[:, None]).sum(dim=2), 1 / spread.diagonal(0, 1, 2))
