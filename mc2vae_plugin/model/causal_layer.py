"""The latent causal layer: a structural causal model that serves as the VAE's prior."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mc2vae_plugin.model.channel import Message
from mc2vae_plugin.model.curves import N_BENDS, bend_basis
from mc2vae_plugin.model.linear_channel import apply_rowwise


class Posterior(NamedTuple):
    """The joint Gaussian posterior of all latents."""

    mean: Tensor  # (n, D)
    cov: Tensor  # (n, D, D), or (1, D, D) if all subjects share it


class CausalLayer(nn.Module):
    """`s = intercept + A' s + curves(s) + G' c + e`, with `e ~ N(0, R R')` (Eq. 1 and 2).

    `A[i, j] != 0` means that latent i causes latent j. Channel m owns `sizes[m]` consecutive
    latents, D in all. Nothing inside a block causes anything else inside it, and `R R'` is block
    diagonal but for hidden causes. With `A = 0` and a full `R`, the layer is the free covariance,
    which has no graph.
    """

    curve_covariance: Tensor
    curve_mean: Tensor

    def __init__(self, sizes: Sequence[int], n_covariates: int, curved: bool = False) -> None:
        super().__init__()
        self.sizes = tuple(sizes)
        self.curved = curved
        total = sum(self.sizes)
        bent = total if curved else 0
        double = torch.float64
        self.weights = nn.Parameter(torch.zeros(total, total, dtype=double))  # A
        self.covariate_effects = nn.Parameter(torch.zeros(n_covariates, total, dtype=double))  # G
        self.intercept = nn.Parameter(torch.zeros(total, dtype=double))
        self.noise_root = nn.Parameter(torch.eye(total, dtype=double))  # R
        #: [i, b, j]: the coefficient of basis function b of latent i in latent j's mechanism.
        self.bends = nn.Parameter(torch.zeros(bent, N_BENDS, bent, dtype=double))
        # Curves make the prior non-Gaussian, so inference uses its stored mean and covariance.
        self.register_buffer("curve_mean", torch.zeros(n_covariates + 1, bent, dtype=double))
        self.register_buffer("curve_covariance", torch.eye(bent, dtype=double))

    def config(self) -> dict[str, Any]:
        """Return plain JSON values such that `CausalLayer(**config)` can load `state_dict()`."""
        n_covariates = len(self.covariate_effects)
        return {"sizes": list(self.sizes), "n_covariates": n_covariates, "curved": self.curved}

    def mechanism(self, s: Tensor, c: Tensor) -> Tensor:
        """Return every latent's mean given its parents, (n, D): `s` minus this is its noise."""
        mean: Tensor = self.intercept + s @ self.weights + c @ self.covariate_effects
        if self.curved:
            mean = mean + bend_basis(s).flatten(1) @ self.bends.flatten(0, 1)
        return mean

    def prior(self, c: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latents' mean (n, D) and covariance (D, D) given the covariates."""
        if self.curved:
            return self.curve_mean[0] + c @ self.curve_mean[1:], self.curve_covariance
        # The preprint's Eq. 8 prints (I - A')^-1 (I - A'), the identity. This is what it means.
        identity = torch.eye(len(self.weights), dtype=c.dtype, device=c.device)
        paths = torch.linalg.inv(identity - self.weights)
        root = paths.T @ self.noise_root
        return (self.intercept + c @ self.covariate_effects) @ paths, root @ root.T

    def posterior(self, evidence: Sequence[Message], c: Tensor) -> Posterior:
        """Multiply every channel's evidence by the prior."""
        prior_mean, prior_cov = self.prior(c)
        rows = max(len(message.precision) for message in evidence)
        precision = torch.linalg.inv(prior_cov).repeat(rows, 1, 1)
        pulls = []
        for message, block in zip(evidence, self.blocks(), strict=True):
            precision[:, block, block] += message.precision
            pulls.append(apply_rowwise(message.precision, message.score - prior_mean[:, block]))
        cov = torch.linalg.inv(precision)
        return Posterior(prior_mean + apply_rowwise(cov, torch.cat(pulls, dim=1)), cov)

    def divergence(self, posterior: Posterior, c: Tensor) -> Tensor:
        """Return `KL(posterior || prior)`, (n,)."""
        prior_mean, prior_cov = self.prior(c)
        inverse = torch.linalg.inv(prior_cov)
        gap = posterior.mean - prior_mean
        squares = ((gap @ inverse) * gap).sum(dim=1) + (inverse * posterior.cov).sum(dim=(1, 2))
        result: Tensor = 0.5 * (
            squares - len(inverse) + prior_cov.logdet() - posterior.cov.logdet()
        )
        return result

    def blocks(self) -> list[slice]:
        """Return each channel's place among the latents."""
        ends = [sum(self.sizes[: m + 1]) for m in range(len(self.sizes))]
        return [slice(end - size, end) for size, end in zip(self.sizes, ends, strict=True)]


def settle(step: Callable[[Tensor], Tensor], s: Tensor) -> Tensor:
    """Apply the structural equations `step` until nothing moves.

    Each round fixes one more generation of the DAG, whatever the start `s` (n, D).
    """
    for _ in range(s.shape[1] + 1):
        before, s = s, step(s)
        if torch.equal(before, s):
            break
    return s
