"""One channel on its own: its covariates' effects and its factors, through any gaps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.factor_analysis import FactorFit, choose_factors, exact_factors
from mc2vae_plugin.measurement.wide_factors import WideFit, fit_wide
from mc2vae_plugin.model.linear_channel import apply_rowwise, project
from mc2vae_plugin.spectrum import noise_edge

#: Past this many columns, or half as many as subjects, no covariance matrix is formed.
MAX_NARROW = 120


@dataclass(frozen=True)
class CovariateBasis:
    """The intercept and covariates of the subjects who have a channel."""

    #: Which subjects those are, or None for all.
    rows: Tensor | None
    #: The square roots of their weights, (n, 1), or None if all weigh 1.
    root_weights: Tensor | None
    matrix: Tensor  # (n, 1 + q)
    solver: Tensor  # its weighted pseudo-inverse, (1 + q, n)
    #: The subjects' total weight, less the coefficients spent on the covariates.
    freedom: float

    @classmethod
    def of(
        cls, covariates: Tensor, rows: Tensor | None = None, weights: Tensor | None = None
    ) -> "CovariateBasis":
        """Return the basis of the given rows of complete covariates."""
        if rows is not None:
            covariates, weights = covariates[rows], None if weights is None else weights[rows]
        matrix = torch.cat([covariates.new_ones(len(covariates), 1), covariates], dim=1)
        weighted = matrix.T if weights is None else matrix.T * weights
        gram = weighted @ matrix
        inverse = torch.linalg.pinv(gram, hermitian=True, rtol=1e-10)
        freedom = float(gram[0, 0]) - round(float((inverse * gram).sum()))
        roots = None if weights is None else weights.sqrt()[:, None]
        return cls(rows, roots, matrix, inverse @ weighted, freedom)

    def select(self, values: Tensor) -> Tensor:
        """Keep the rows of the subjects who have the channel."""
        return values if self.rows is None else values[self.rows]

    def weigh(self, values: Tensor) -> Tensor:
        """Scale those subjects' rows so that plain products of columns are weighted sums."""
        return values if self.root_weights is None else values * self.root_weights

    def unweigh(self, values: Tensor) -> Tensor:
        """Invert `weigh`."""
        return values if self.root_weights is None else values / self.root_weights.clamp_min(1e-9)


@dataclass(frozen=True)
class ChannelFactors:
    """`x = basis @ coefficients + L f + noise`, for the subjects who have the channel."""

    basis: CovariateBasis
    coefficients: Tensor  # (1 + q, p)
    #: The columns less the covariates' part, weighed, each gap at its conditional expectation.
    residual: Tensor
    #: The residual's expected covariance, gaps allowed for; None for a wide channel.
    covariance: Floats | None
    fit: FactorFit | WideFit
    #: The share of each column that is observed, (p,), or None without gaps.
    observed: Floats | None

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

    def as_block(self) -> "ChannelFactors":
        """Return the narrow channel at face value, with its principal components as factors."""
        assert self.covariance is not None
        return replace(self, fit=exact_factors(self.covariance))


def is_wide(x: Tensor, basis: CovariateBasis) -> bool:
    """Whether the columns are too many, or the subjects too few, for a covariance matrix."""
    return x.shape[1] > min(MAX_NARROW, max(basis.freedom / 2, 5))


def analyse(x: Tensor, basis: CovariateBasis, wide: bool, least: int = 1) -> ChannelFactors:
    """Fit `least` factors or more to columns `x` (n, p), by EM over their gaps."""
    n, noise = basis.freedom, None
    gaps = x.isnan() if x.sum().isnan() else None
    filled = x if gaps is None else torch.where(gaps, x.nanmean(dim=0).nan_to_num(), x)
    # What the covariance of `filled` lacks: its diagonal alone for a wide channel.
    unseen: Tensor | float = 0.0
    if gaps is not None:
        hidden = basis.weigh(gaps.to(x.dtype))
        unseen = hidden.square().sum(dim=0) / n / 2
        unseen = unseen if wide else unseen.diag()
    for _ in range(100):
        coefficients = basis.solver @ filled
        centred = torch.addmm(filled, basis.matrix, coefficients, alpha=-1)
        residual = basis.weigh(centred)
        fit: FactorFit | WideFit
        if wide:
            covariance, fit = None, fit_wide(residual, basis.weigh(basis.matrix), n, unseen, least)
        else:
            covariance = (residual.T @ residual / n + unseen).cpu().numpy()
            fit = choose_factors(covariance, n, least, noise)
        if gaps is None:
            break
        baseline = filled - centred
        expected, unseen = _expect_gaps(x - baseline, hidden, fit, n)
        previous, filled = filled, torch.where(gaps, baseline + expected, x)
        # Stop when the gaps move the moments by well under their sampling error.
        if float((filled - previous).square().sum()) < 2e-3 * x.shape[1]:
            break
        noise = fit.noise
    observed = None if gaps is None else 1 - gaps.double().mean(dim=0).cpu().numpy()
    return ChannelFactors(basis, coefficients, residual, covariance, fit, observed)


def _expect_gaps(
    centred: Tensor, hidden: Tensor, fit: FactorFit | WideFit, n: float
) -> tuple[Tensor, Tensor]:
    """The E step: every cell's expectation, and the covariance that the gaps hide.

    `hidden` is the root of the row's weight in a gap, and zero elsewhere.
    """
    loadings = torch.as_tensor(fit.loadings, device=centred.device)
    noise = torch.as_tensor(fit.noise, device=centred.device)
    shift, gram = project(centred, loadings, noise)
    cov = torch.linalg.inv(gram + torch.eye(gram.shape[1], device=gram.device))  # (n, k, k)
    expected = apply_rowwise(cov, shift) @ loadings.T
    own = hidden.square().sum(dim=0) * noise
    if isinstance(fit, WideFit):
        return expected, own / n
    total = own.diag()
    for rows in torch.split(hidden.any(dim=1).nonzero()[:, 0], 4096):
        unseen = hidden[rows, None, :] * loadings.T  # (rows, k, p)
        total += unseen.flatten(0, 1).T @ (cov[rows] @ unseen).flatten(0, 1)
    return expected, total / n
