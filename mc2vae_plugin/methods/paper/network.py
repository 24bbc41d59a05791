"""The preprint's network and loss (Al-Ali and Balelli, 2024), with its misprints mended."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.neural.trainer import Schedule, train
from mc2vae_plugin.methods.acyclicity import acyclicity

#: The preprint's 500 epochs at 1e-2. It gives no batch size.
PUBLISHED = Schedule(rounds=500, batch_size=256, learning_rate=1e-2)
#: The `c` of Eq. 11, which the preprint asks only to be "big enough".
_ACYCLICITY = 10.0


class PaperNetwork(nn.Module):
    """One linear layer each way and one latent a channel. All channels share each product.

    `x` is the channels side by side, (n, P), with NaN for gaps. Encoder m gives the mean and log
    variance of the exogenous `z_m`; decoder m gives the mean of channel m from `z^c_m`, and one
    log variance for all its columns.
    """

    member: Tensor  # (P, M): 1 where a column belongs to a channel

    def __init__(self, widths: Sequence[int], causal: bool, generator: torch.Generator) -> None:
        super().__init__()
        self.causal = causal
        counts = torch.tensor(widths)
        self.register_buffer("member", torch.eye(len(widths)).repeat_interleave(counts, dim=0))
        p, m = self.member.shape

        def uniform(bound: Tensor, *shape: int) -> nn.Parameter:  # torch.nn.Linear's default
            return nn.Parameter(bound * (2 * torch.rand(shape, generator=generator) - 1))

        self.encoder_weights = uniform(self.member @ counts.rsqrt(), 2, p)
        self.encoder_biases = uniform(counts.rsqrt(), 2, 1, m)
        self.decoder_means = uniform(torch.ones(1), 2, p)  # slopes, then intercepts
        self.decoder_log_variances = uniform(torch.ones(1), 2, m)
        self.free_weights = nn.Parameter(torch.zeros(m, m), requires_grad=causal)

    def weights(self) -> Tensor:
        """Return `A`, (M, M), whose diagonal is zero."""
        return self.free_weights - self.free_weights.diag().diag()

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and log variance of `q(z | x)` (Eq. 5), each (n, M)."""
        output = x.nan_to_num() @ (self.encoder_weights[..., None] * self.member)
        mean, log_variance = output + self.encoder_biases
        return mean, log_variance

    def propagate(self, z: Tensor) -> Tensor:
        """Return `z^c = (I - A')^-1 z` (Eq. 2), (n, M)."""
        causal: Tensor = z @ torch.linalg.inv(self._unmixing())
        return causal

    def decode(self, causal: Tensor) -> tuple[Tensor, Tensor]:
        """Return the columns' means, (n, P), and the channels' log variances, (n, M)."""
        slopes, intercepts = self.decoder_means
        log_slopes, log_intercepts = self.decoder_log_variances
        means = torch.addmm(intercepts, causal, self.member.T * slopes)
        return means, causal * log_slopes + log_intercepts

    def reconstruct(self, x: Tensor) -> Tensor:
        """Return the decoders' means at the encoders' means, (n, P)."""
        return self.decode(self.propagate(self.encode(x)[0]))[0]

    def elbo(self, x: Tensor, noise: Tensor) -> Tensor:
        """Return each subject's term of Eq. 7, (n,), for standard normal `noise`, (n, M)."""
        mean, log_variance = self.encode(x)
        variance = log_variance.exp()
        fitted, log_noise = self.decode(self.propagate(mean + variance.sqrt() * noise))
        seen = (~x.isnan()).to(x.dtype)
        squares = ((x.nan_to_num() - fitted) ** 2 * seen) @ self.member
        counts = seen @ self.member
        terms = counts * (log_noise + math.log(2 * math.pi)) + squares / log_noise.exp()  # Eq. 9
        terms = terms + variance - log_variance + mean**2 - 1  # Eq. 10
        total = terms.sum(dim=1)
        return -0.5 * (total + self._causal_term(mean, variance) if self.causal else total)

    def _causal_term(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Return `M log 2 pi + log det B + tr(B^-1 Sigma) + mu' B^-1 mu` (Eq. 8), (n,).

        As printed, B is the identity. We use the covariance of `z^c`, `(I - A')^-1 (I - A')^-T`,
        with `log det B` for `det B` and the encoders' means for their squares.
        """
        root = self._unmixing()  # B^-1 = root root'
        constant = len(root) * math.log(2 * math.pi) - 2 * root.slogdet().logabsdet
        return constant + variance @ (root**2).sum(dim=1) + ((mean @ root) ** 2).sum(dim=1)

    def _unmixing(self) -> Tensor:
        weights = self.weights()
        return torch.eye(len(weights), dtype=weights.dtype, device=weights.device) - weights


def side_by_side(channels: Sequence[Floats]) -> Tensor:
    """Return the network's input, (n, P)."""
    return torch.as_tensor(np.hstack(channels), dtype=torch.float32)


def train_paper(
    channels: Sequence[Floats], seed: int, causal: bool = True, schedule: Schedule = PUBLISHED
) -> PaperNetwork:
    """Run Algorithm 1 on standardised channels, each (n, p). `causal=False` is its ablation."""
    generator = torch.Generator().manual_seed(seed)
    network = PaperNetwork([x.shape[1] for x in channels], causal, generator).float()
    x = side_by_side(channels)

    def loss(rows: Tensor) -> Tensor:  # Eq. 12
        noise = torch.randn(len(rows), len(channels), generator=generator, dtype=x.dtype)
        return acyclicity(network.weights(), _ACYCLICITY) - network.elbo(x[rows], noise).mean()

    train(network, loss, torch.arange(len(x)), schedule, generator, name="the preprint's model")
    return network.requires_grad_(False)


def vae_summaries(channels: Sequence[Floats], seed: int) -> Floats:
    """Return each channel's latent under the ablation, a plain linear VAE: (n, M).

    A subject who lacks a channel gets NaN there.
    """
    means, _ = train_paper(channels, seed, causal=False).encode(side_by_side(channels))
    absent = np.column_stack([np.isnan(x).all(axis=1) for x in channels])
    return np.where(absent, np.nan, means.double().numpy())
