"""One channel on its own: its covariates' effects and its factors, through any gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.factor_analysis import FactorFit, choose_factors
from mc2vae_plugin.measurement.wide_factors import WideFit, fit_wide
from mc2vae_plugin.model.linear_channel import apply_rowwise, project

#: Past this many columns, or half as many as subjects, no covariance matrix is formed.
MAX_NARROW = 120


@dataclass(frozen=True)
class CovariateBasis:
    """The intercept and covariates of the subjects who have a channel."""

    #: Which subjects those are, or None for all.
    rows: Tensor | None
    matrix: Tensor  # (n, 1 + q)
    solver: Tensor  # its pseudo-inverse, (1 + q, n)
    #: Subjects, less the coefficients spent on the design.
    freedom: int

    @classmethod
    def of(cls, covariates: Tensor, rows: Tensor | None = None) -> "CovariateBasis":
        """Return the design of the given rows of complete covariates."""
        kept = covariates if rows is None else covariates[rows]
        matrix = torch.cat([kept.new_ones(len(kept), 1), kept], dim=1)
        gram = matrix.T @ matrix
        inverse = torch.linalg.pinv(gram, hermitian=True, rtol=1e-10)
        rank = round(float((inverse * gram).sum()))
        return cls(rows, matrix, inverse @ matrix.T, len(matrix) - rank)

    def select(self, values: Tensor) -> Tensor:
        """Keep the rows of the subjects who have the channel."""
        return values if self.rows is None else values[self.rows]


@dataclass(frozen=True)
class ChannelFactors:
    """`x = design @ coefficients + L f + noise`, for the subjects who have the channel."""

    design: CovariateBasis
    coefficients: Tensor  # (1 + q, p)
    #: The columns less the design's part, with each gap at its conditional expectation.
    residual: Tensor
    #: The residual's expected covariance, gaps allowed for; None for a wide channel.
    covariance: Floats | None
    fit: FactorFit | WideFit

    @cached_property
    def components(self) -> Tensor:
        """Uncorrelated unit-variance scores: the factors, then what they leave.

        They serve only tests and instruments, for which single precision is ample.
        """
        if isinstance(self.fit, WideFit):
            return self.fit.scores.float()
        alive = self.fit.spectrum > 1e-9
        weights = (self.fit.axes / np.sqrt(self.fit.noise[:, None] * self.fit.spectrum))[:, alive]
        return (self.residual @ self.residual.new_tensor(weights)).float()


def is_wide(x: Tensor, design: CovariateBasis) -> bool:
    """Whether the columns are too many, or the subjects too few, for a covariance matrix."""
    return x.shape[1] > min(MAX_NARROW, max(design.freedom / 2, 5))


def analyse(
    x: Tensor, design: CovariateBasis, wide: bool, least: int = 1, noise: Floats | None = None
) -> ChannelFactors:
    """Fit `least` factors or more to columns `x` (n, p), by EM over their gaps.

    `noise` is a guess at the noise variances, to start from.
    """
    n = design.freedom
    gaps = x.isnan() if x.sum().isnan() else None
    filled = x if gaps is None else torch.where(gaps, x.nanmean(dim=0).nan_to_num(), x)
    # What the covariance of `filled` lacks: its diagonal alone for a wide channel.
    unseen: Tensor | float = 0.0
    if gaps is not None:
        unseen = gaps.sum(dim=0).to(x.dtype) / n / 2
        unseen = unseen if wide else unseen.diag()
    for _ in range(100):
        coefficients = design.solver @ filled
        residual = torch.addmm(filled, design.matrix, coefficients, alpha=-1)
        fit: FactorFit | WideFit
        if wide:
            covariance, fit = None, fit_wide(residual, design.matrix, n, unseen, least)
        else:
            covariance = (residual.T @ residual / n + unseen).cpu().numpy()
            fit = choose_factors(covariance, n, least, noise)
        if gaps is None:
            break
        baseline = filled - residual
        expected, unseen = _expect_gaps(x - baseline, gaps, fit, n)
        previous, filled = filled, torch.where(gaps, baseline + expected, x)
        # Stop when the gaps move the moments by well under their sampling error.
        if float((filled - previous).square().sum()) < 2e-3 * x.shape[1]:
            break
        noise = fit.noise
    return ChannelFactors(design, coefficients, residual, covariance, fit)


def _expect_gaps(
    centred: Tensor, gaps: Tensor, fit: FactorFit | WideFit, n: int
) -> tuple[Tensor, Tensor]:
    """The E step: every cell's expectation, and the covariance that the gaps hide."""
    loadings = torch.as_tensor(fit.loadings, device=centred.device)
    noise = torch.as_tensor(fit.noise, device=centred.device)
    shift, gram = project(centred, loadings, noise)
    cov = torch.linalg.inv(gram + torch.eye(gram.shape[1], device=gram.device))  # (n, k, k)
    expected = apply_rowwise(cov, shift) @ loadings.T
    hidden = gaps.to(centred.dtype)
    own = hidden.sum(dim=0) * noise
    if isinstance(fit, WideFit):
        return expected, own / n
    total = own.diag()
    for rows in torch.split(gaps.any(dim=1).nonzero()[:, 0], 4096):
        unseen = hidden[rows, None, :] * loadings.T  # (rows, k, p)
        total += unseen.flatten(0, 1).T @ (cov[rows] @ unseen).flatten(0, 1)
    return expected, total / n
