"""One channel on its own: its covariates' effects and its factors, through any gaps."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.basis import CovariateBasis
from mc2vae_plugin.measurement.factor_analysis import FactorFit, choose_factors, exact_factors
from mc2vae_plugin.measurement.wide_factors import WideFit, fit_wide
from mc2vae_plugin.model.linear_channel import apply_rowwise
from mc2vae_plugin.spectrum import noise_edge

#: Past this many columns, or half as many as subjects, no covariance matrix is formed.
MAX_NARROW = 120
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class ChannelFactors:
    """`x = basis @ coefficients + L f + noise`, for the subjects who have the channel."""

    basis: CovariateBasis
    coefficients: Tensor  # (1 + q, p)
    #: The columns less the covariates' part, weighed, each gap at its conditional expectation.
    #: Single precision is ample for the significance tests that read it.
    residual: Tensor
    #: The residual's expected covariance, gaps allowed for; None for a wide channel.
    covariance: Floats | None
    fit: FactorFit | WideFit
    #: The share of each column that is observed, (p,), or None without gaps.
    observed: Floats | None
    #: Whether the columns indicate the levels of one category, whose coding is arbitrary.
    category: bool = False

    @cached_property
    def loadings(self) -> Floats:
        """L on its principal axes, so the first factor explains most of the columns: (p, k)."""
        loadings = self.fit.loadings
        if isinstance(self.fit, WideFit) or loadings.shape[1] == 1:
            return loadings
        return np.asarray(loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1])

    @cached_property
    def scorer(self) -> Floats:
        """Weights, (p, k), of the columns that score each factor without bias (Bartlett 1937)."""
        weighted = self.loadings / self.fit.noise[:, None]
        return np.asarray(weighted @ np.linalg.inv(self.loadings.T @ weighted))

    @cached_property
    def consistency(self) -> float:
        """The reliability of the columns' first component: Armor's (1974) theta, beyond chance."""
        if self.covariance is None or len(self.covariance) == 1:
            return 1.0
        p, n, sd = len(self.covariance), self.basis.freedom, self.covariance.diagonal() ** 0.5
        top = np.linalg.eigvalsh(self.covariance / (np.outer(sd, sd) + 1e-300))[-1]
        return float(p / (p - 1) * (1 - 1 / max(top - noise_edge(n, p, margin=0) / n + 1, 1)))

    @property
    def exact(self) -> bool:
        """Whether the factors span the columns, which leaves no noise."""
        return isinstance(self.fit, FactorFit) and self.fit.exact

    def as_block(self, category: bool = False) -> "ChannelFactors":
        """Return the narrow channel at face value, with its principal components as factors."""
        assert self.covariance is not None
        return replace(self, fit=exact_factors(self.covariance), category=category)


def is_wide(x: Tensor, basis: CovariateBasis) -> bool:
    """Whether the columns are too many, or the subjects too few, for a covariance matrix."""
    return x.shape[1] > min(MAX_NARROW, max(basis.freedom / 2, 5))


def analyse(x: Tensor, basis: CovariateBasis, wide: bool, least: int = 1) -> ChannelFactors:
    """Fit `least` factors or more to columns `x` (n, p), by EM over their gaps."""
    n, matrix, noise, observed = basis.freedom, basis.matrix, None, None
    # What the covariance lacks while gaps hold expectations: its diagonal alone for a wide channel.
    unseen: Tensor | float = 0.0
    if math.isnan(x.sum()):
        gaps, roots = x.isnan(), basis.weigh(torch.ones_like(x[:, :1]))
        observed = 1 - gaps.sum(dim=0).cpu().numpy() / len(x)
        x = torch.where(gaps, x.nanmean(dim=0).nan_to_num(), x)
        unseen = x.new_tensor(1 - observed) / 2
        unseen = unseen if wide else unseen.diag()
    for _ in range(100):
        coefficients = basis.inverse @ (matrix.T @ basis.weigh(basis.weigh(x)))
        # A wide fit is bound by memory, and single precision is ample for finding a subspace.
        centred = x.to(torch.float32 if wide else x.dtype, copy=True)
        centred.addmm_(matrix.to(centred), coefficients.to(centred), alpha=-1)
        residual = basis.weigh(centred)
        fit: FactorFit | WideFit
        if wide:
            covariance = None
            fit = fit_wide(residual.float(), basis.weigh(matrix), n, unseen, least)
        else:
            covariance = (residual.T @ residual / n + unseen).cpu().numpy()
            fit = choose_factors(covariance, n, least, noise)
        if observed is None:
            break
        moved, unseen, noise = 0.0, 0.0, fit.noise
        for rows in torch.split(gaps.any(dim=1).nonzero()[:, 0], _ROWS_AT_ONCE):
            step, hidden = _expect_gaps(centred[rows].double(), gaps[rows], roots[rows], fit)
            x.index_add_(0, rows, step)
            moved, unseen = moved + float(step.square().sum()), unseen + hidden / n
        # Stop when the gaps move the moments by well under their sampling error.
        if moved < 2e-3 * x.shape[1]:
            break
    return ChannelFactors(basis, coefficients, residual.float(), covariance, fit, observed)


def _expect_gaps(
    centred: Tensor, gaps: Tensor, roots: Tensor, fit: FactorFit | WideFit
) -> tuple[Tensor, Tensor]:
    """The E step: each cell's move to its expectation, and the summed covariance that gaps hide.

    `roots`, (n, 1), are those of the rows' weights.
    """
    loadings, noise = centred.new_tensor(fit.loadings), centred.new_tensor(fit.noise)
    (p, k), absent = loadings.shape, gaps.to(centred.dtype)
    weighted, seen = loadings / noise[:, None], 1 - absent
    gram = (seen @ (loadings[:, :, None] * weighted[:, None]).reshape(p, k * k)).view(-1, k, k)
    gram += torch.eye(k, device=gram.device)
    cov = 1 / gram if k == 1 else torch.linalg.inv(gram)  # of the factors: (n, k, k)
    step = (apply_rowwise(cov, centred * seen @ weighted) @ loadings.T - centred) * absent
    own = roots[:, 0].square() @ absent * noise
    if isinstance(fit, WideFit):
        return step, own
    unseen = (absent * roots)[:, None, :] * loadings.T  # (n, k, p)
    spread = cov * unseen if k == 1 else cov @ unseen
    return step, own.diag() + unseen.flatten(0, 1).T @ spread.flatten(0, 1)
