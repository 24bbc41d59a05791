"""A linear channel, whose best encoder is known in closed form."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from mc2vae_plugin.model.channel import ChannelModel, Message

_PARAMETERS = ("offset", "loadings", "private_loadings", "covariate_loadings", "log_noise")


class LinearChannel(ChannelModel):
    """`x = offset + W s + U h + D' c + noise`, with noise variances `psi`.

    With `N = U U' + diag(psi)`, the evidence is `t = J^-1 W' N^-1 x` at precision
    `J = W' N^-1 W`. It is sufficient for `s`, so the ELBO is the exact log-likelihood.
    No columns x columns matrix is formed: `N^-1` goes through Woodbury's identity.
    """

    def __init__(self, n_columns: int, n_latents: int, n_private: int, n_covariates: int) -> None:
        super().__init__()
        self.n_latents = n_latents
        self.n_private = n_private
        self.offset = _zeros(n_columns)
        self.loadings = _zeros(n_columns, n_latents)  # W
        self.private_loadings = _zeros(n_columns, n_private)  # U
        self.covariate_loadings = _zeros(n_covariates, n_columns)  # D
        self.log_noise = _zeros(n_columns)  # log psi

    @classmethod
    def of(cls, *values: Tensor) -> "LinearChannel":
        """Return the fixed channel with these offset, W, U, D and log psi."""
        channel = cls.__new__(cls)
        nn.Module.__init__(channel)
        channel.n_latents, channel.n_private = values[1].shape[1], values[2].shape[1]
        for name, value in zip(_PARAMETERS, values, strict=True):
            channel.register_parameter(name, nn.Parameter(value.contiguous(), requires_grad=False))
        return channel

    def config(self) -> dict[str, Any]:
        return {
            "n_columns": len(self.offset),
            "n_latents": self.n_latents,
            "n_private": self.n_private,
            "n_covariates": len(self.covariate_loadings),
        }

    def noise_variance(self) -> Tensor:
        return self.log_noise.exp()

    def rescaled(self, shift: Tensor, scale: Tensor) -> "LinearChannel":
        return LinearChannel.of(
            self.offset + self.loadings @ shift,
            self.loadings @ scale,
            self.private_loadings,
            self.covariate_loadings,
            self.log_noise,
        )

    def decode(self, s: Tensor, h: Tensor, c: Tensor) -> Tensor:
        return self._baseline(c) + s @ self.loadings.T + h @ self.private_loadings.T

    def encode(self, x: Tensor, c: Tensor) -> Message:
        d = self.n_latents
        loadings = torch.cat([self.loadings, self.private_loadings], dim=1)
        shift, gram = project(x, loadings, self.noise_variance(), self._baseline(c))
        precision = gram[:, :d, :d]
        if self.n_private:  # integrate h out: a Schur complement
            gain = torch.linalg.solve(_plus_identity(gram[:, d:, d:]), gram[:, d:, :d]).mT
            precision = precision - gain @ gram[:, d:, :d]
            shift = shift[:, :d] - apply_rowwise(gain, shift[:, d:])
        if d == 1:
            return Message(shift / precision[:, 0].clamp_min(1e-300), precision)
        inverse = torch.linalg.pinv(precision, hermitian=True, rtol=1e-12)
        return Message(apply_rowwise(inverse, shift), precision)

    def infer_private(self, x: Tensor, s: Tensor, c: Tensor) -> Tensor:
        residual = x - self._baseline(c) - s @ self.loadings.T
        shift, gram = project(residual, self.private_loadings, self.noise_variance())
        return apply_rowwise(torch.linalg.inv(_plus_identity(gram)), shift)

    def expected_log_likelihood(self, x: Tensor, c: Tensor, mean: Tensor, cov: Tensor) -> Tensor:
        # E[log N(x; W s, N)] = log N(x; W mean, N) - tr(J cov) / 2, over the observed columns
        seen = ~x.isnan()
        residual = x - self._baseline(c) - mean @ self.loadings.T
        shift, gram = project(residual, self.private_loadings, self.noise_variance())
        inner = _plus_identity(gram)
        squares = (residual.nan_to_num() ** 2 / self.noise_variance()).sum(dim=1)
        squares = squares - (shift * apply_rowwise(torch.linalg.inv(inner), shift)).sum(dim=1)
        log_det = seen.to(x.dtype) @ (self.log_noise + math.log(2 * math.pi)) + inner.logdet()
        spread = (self.encode(x, c).precision * cov).sum(dim=(1, 2))
        result: Tensor = -0.5 * (squares + log_det + spread)
        return result

    def _baseline(self, c: Tensor) -> Tensor:
        return self.offset + c @ self.covariate_loadings if c.shape[1] else self.offset


def project(
    x: Tensor, loadings: Tensor, noise: Tensor, mean: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return `L' Psi^-1 (x - mean)` (n, k) and `L' Psi^-1 L` (n or 1, k, k), over seen columns."""
    weighted = loadings / noise[:, None]
    if not math.isnan(x.detach().sum()):  # complete rows need no copy
        shift = x @ weighted if mean is None else x @ weighted - mean @ weighted
        return shift, (loadings.T @ weighted)[None]
    x = x if mean is None else x - mean
    k = loadings.shape[1]
    outer = (loadings[:, :, None] * weighted[:, None, :]).flatten(1)  # (p, k k)
    gram = (~x.isnan()).to(x.dtype) @ outer
    return x.nan_to_num() @ weighted, gram.view(len(x), k, k)


def apply_rowwise(matrices: Tensor, rows: Tensor) -> Tensor:
    """Multiply each of `rows` (n, b) by its own matrix (n, a, b), or by a shared one (1, a, b)."""
    if len(matrices) == 1:
        return rows @ matrices[0].T
    return (matrices * rows[:, None, :]).sum(dim=2)


def _plus_identity(matrices: Tensor) -> Tensor:
    return matrices + torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)


def _zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape, dtype=torch.float64))
