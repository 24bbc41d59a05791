"""A channel's networks and its term of the ELBO, in float32, for G channels at once.

The code `z` is a channel's causal latents followed by its private factors, Z numbers in all.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mc2vae_plugin.measurement.neural.networks import Dense, Gate, Pair, PerSubject, module_shape

_HIDDEN = 32
#: Keeps the likelihood bounded where a decoder can fit a column perfectly.
LEAST_NOISE = 1e-3


class Reading(NamedTuple):
    """A channel as its linear fit sees it. The networks learn to correct this."""

    #: The columns less the covariates' effects, with gaps at their linear prediction: (G, n, P).
    x: Tensor
    seen: Tensor  # 1 for an observed cell: (G, n, P)
    #: The code's posterior mean under a standard normal prior: (G, n, Z).
    mean: Tensor
    #: What the columns add to that prior's precision; zero if the channel is absent: (G, n, Z).
    information: Tensor

    def take(self, rows: Tensor | slice) -> "Reading":
        """Return the reading of some subjects."""
        return Reading(*(part[:, rows] for part in self))


class Belief(NamedTuple):
    """Independent Gaussians over the code."""

    mean: Tensor  # (G, n, Z)
    precision: Tensor  # (G, n, Z)


class Autoencoder(nn.Module):
    """Linear maps each way, plus networks whose contribution starts at zero."""

    is_latent: Tensor  # (G, 1, Z): 1 for a causal latent
    is_private: Tensor  # likewise; padding is neither

    def __init__(
        self,
        n_columns: int,
        n_latents: int,
        n_private: int,
        image_shape: Sequence[int] | None,
        pair: Pair | None,
        generator: torch.Generator,
    ) -> None:
        """Build one channel's networks around `pair`, or else as perceptrons."""
        super().__init__()
        size, width = n_latents + n_private, _HIDDEN
        if pair is None:
            self.encoder: nn.Module = nn.Sequential(
                Dense(n_columns, width, generator),
                nn.SiLU(),
                Dense(width, width, generator),
                nn.SiLU(),
            )
            body = [nn.SiLU(), Dense(width, width, generator), nn.SiLU(), Dense(width, n_columns)]
        else:
            blank = torch.zeros(2, *module_shape(n_columns, image_shape), dtype=torch.float32)
            width = pair[0].eval()(blank).shape[1]
            self.encoder = PerSubject(pair[0], image_shape)
            body = [PerSubject(pair[1]), Gate()]
        self.decoder = nn.Sequential(Dense(size, width, generator), *body)
        self.head, self.linear_head = Dense(width, 2 * size), Dense(n_columns, 2 * size)
        self.linear_decoder = Dense(size, n_columns)
        zeros = torch.zeros(1, size, size, dtype=torch.float32)
        #: [i, j]: how private factor j's posterior mean moves with latent i.
        self.coupling = nn.Parameter(zeros)
        # Pixels share one variance. With its own, a pixel that is hard to draw is given up on.
        self.log_noise = nn.Parameter(zeros.new_zeros(1, 1, 1 if image_shape else n_columns))
        is_latent = (torch.arange(size) < n_latents).to(zeros.dtype).view(1, 1, size)
        self.register_buffer("is_latent", is_latent)
        self.register_buffer("is_private", 1 - is_latent)

    def encode(self, reading: Reading) -> Reading:
        """Return the reading with its mean and information corrected by the encoder."""
        output = self.head(self.encoder(reading.x)) + self.linear_head(reading.x)
        shift, log_gain = output.unflatten(2, (-1, 2)).unbind(3)  # interleaved, so padding is last
        reliability = reading.information / (1 + reading.information)
        return reading._replace(
            mean=reading.mean + reliability * shift,
            information=reading.information * log_gain.clamp(max=12).exp(),
        )

    def decode(self, z: Tensor) -> Tensor:
        """Return the columns' mean, (G, n, P)."""
        mean: Tensor = self.linear_decoder(z) + self.decoder(z)
        return mean

    def noise_variance(self) -> Tensor:
        """Return (G, 1, P), or (1, 1, 1) for an image."""
        return self.log_noise.exp() + LEAST_NOISE

    def private_shift(self, encoded: Reading, z: Tensor) -> Tensor:
        """Return how far the private factors' mean moves once the latents in `z` are known."""
        coupling = self.coupling * self.is_latent.mT * self.is_private
        return (z - encoded.mean) @ coupling * (encoded.information > 0)

    def log_likelihood(self, reading: Reading, z: Tensor) -> Tensor:
        """Return `log p(x | z)` over the observed cells, (G, n)."""
        variance = self.noise_variance()
        terms = (reading.x - self.decode(z)) ** 2 / variance + (2 * math.pi * variance).log()
        return -0.5 * (terms * reading.seen).sum(dim=2)

    def draw(self, encoded: Reading, posterior: Belief, noise: Tensor) -> tuple[Tensor, Belief]:
        """Return a code from standard normal `noise`, and the Gaussians it was drawn from."""
        z = (
            posterior.mean
            + noise * (self.is_latent + self.is_private) * posterior.precision.rsqrt()
        )
        shift = self.private_shift(encoded, z)
        return z + shift, Belief(posterior.mean + shift, posterior.precision)


def combine(encoded: Reading, prior: Belief) -> Belief:
    """Multiply a channel's evidence by a prior."""
    precision = encoded.information + prior.precision
    pull = encoded.mean * (1 + encoded.information) + prior.mean * prior.precision
    return Belief(pull / precision, precision)


def divergence(posterior: Belief, prior: Belief) -> Tensor:
    """Return `KL(posterior || prior)` for each number of the code, (G, n, Z)."""
    ratio = prior.precision / posterior.precision
    return 0.5 * (prior.precision * (posterior.mean - prior.mean) ** 2 + ratio - ratio.log() - 1)
