"""Third and fourth cumulants of the evidence, which Gaussian measurement error leaves alone.

If x causes y linearly, then y's noise u is independent of x, and every cumulant that mixes the
two is zero, although the errors of their scores are correlated.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.measurement.moments import EvidenceMoments, standardise


@dataclass(frozen=True)
class Scores:
    """Subjects' evidence, less the covariates' effects, with the moments that correct it."""

    values: Floats  # (n, D), NaN where absent
    moments: EvidenceMoments

    @property
    def covariance(self) -> Floats:
        """The latents' covariance, positive definite: (D, D)."""
        return self.moments.plausible_covariance

    def residual_weights(self, targets: Iterable[int], given: Iterable[int]) -> Floats:
        """Return weights, (D, their latents), that regress some channels on others."""
        rows, columns = self.latents_of(given), self.latents_of(targets)
        weights = np.zeros((len(self.covariance), len(columns)))
        weights[columns, np.arange(len(columns))] = 1
        if rows:
            cross = self.covariance[rows]
            weights[rows] = -np.linalg.solve(cross[:, rows], cross[:, columns])
        return weights

    def noises(self, dag: Bools) -> Floats:
        """Return what each channel's parents leave of its scores, (n, D)."""
        weights = [self.residual_weights([m], np.flatnonzero(dag[:, m])) for m in range(len(dag))]
        return self.combine(np.hstack(weights))

    def latents_of(self, channels: Iterable[int]) -> list[int]:
        """Return the latents of the given channels."""
        return [latent for m in channels for latent in self._blocks[m]]

    @cached_property
    def _blocks(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self.moments.sizes, initial=0))]

    def combine(self, weights: Floats) -> Floats:
        """Return `values @ weights`, NaN wherever a score that it needs is absent."""
        used = weights.any(axis=1)
        values, weights = self.values[:, used], weights[used]
        absent = np.isnan(values)
        if not absent.any():
            return values @ weights
        combined: Floats = np.where(absent, 0, values) @ weights
        combined[absent.astype(float) @ (weights != 0) > 0] = np.nan
        return combined


def non_normality(values: Floats) -> Floats:
    """Return each column's Jarque-Bera statistic, chi-squared on 2 degrees if it is Gaussian."""
    z, counts = standardise(values)
    squares = z * z
    skew = np.einsum("ij,ij->j", squares, z) / counts
    kurtosis = np.einsum("ij,ij->j", squares, squares) / counts - 3
    return np.asarray(counts * (skew**2 / 6 + kurtosis**2 / 24))


def dependence(x: Floats, u: Floats, reliability: float, slope_sd: float) -> float:
    """Test the five cumulants that mix a cause x and a residual u; chi-squared on 5 degrees.

    Both are standardised. The slope that made u is an estimate: it was corrected for x's
    `reliability`, whose own uncertainty moves it by `slope_sd`.
    """
    n = len(x)
    xx, xu, uu = x * x, x * u, u * u
    c, k21, k12 = xu.mean(), xx @ u / n, uu @ x / n
    skew_x, skew_u, kurtosis_x = xx @ x / n, uu @ u / n, xx @ xx / n - 3
    cumulants = np.array(
        [k21, k12, xx @ xu / n - 3 * c, xx @ uu / n - 1 - 2 * c**2, uu @ xu / n - 3 * c]
    )
    influence = np.array(
        [
            xx * u - u - 2 * c * x,
            uu * x - x - 2 * c * u,
            xu * (xx - 3) - 3 * c * xx - skew_x * u - 3 * k21 * x,
            xx * uu - xx - uu - 4 * c * xu - 2 * k21 * u - 2 * k12 * x,
            xu * (uu - 3) - 3 * c * uu - skew_u * x - 3 * k12 * u,
        ]
    )
    by_slope = np.array([skew_x, 0, kurtosis_x, 0, 0])
    influence -= np.outer(by_slope / reliability, xu)
    spread = np.cov(influence) / n + np.outer(by_slope, by_slope) * slope_sd**2
    return float(cumulants @ np.linalg.solve(spread + 1e-12 * np.eye(5), cumulants))
