"""Maximum-likelihood factor analysis of one covariance matrix: `S ~ L L' + diag(psi)`."""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats

#: The weight, in subjects, of a prior that keeps noise variances off zero and that settles
#: them where too few columns leave them open. It does not depend on the columns' units.
_BARRIER = 1.0
#: The noise variance of a column that is taken as exact, relative to its variance.
EXACT = 1e-8


class FactorFit(NamedTuple):
    """Factors of p columns, strongest first."""

    loadings: Floats  # L: (p, k)
    noise: Floats  # psi: (p,)
    #: Eigenvalues (p,) and eigenvectors (p, p) of `psi^-1/2 S psi^-1/2`, largest first.
    spectrum: Floats
    axes: Floats
    #: Twice the log-likelihood lost against a free covariance.
    deviance: float

    @property
    def exact(self) -> bool:
        """Whether the factors span the columns, which leaves no noise."""
        return not len(self.spectrum)

    def noise_uncertainty(self, n: float) -> Floats:
        """Return the sampling covariance of `log psi`, (p, p)."""
        curvature = _curvature(self.axes[:, self.loadings.shape[1] :], n)
        return np.asarray(2 / n * np.linalg.inv(curvature))


def exact_factors(cov: Floats) -> FactorFit:
    """Take the columns at face value: their principal components are the factors."""
    variances, axes = np.linalg.eigh(cov)
    loadings = (axes * np.sqrt(np.maximum(variances, EXACT)))[:, ::-1].copy()
    return FactorFit(loadings, np.full(len(cov), EXACT), np.zeros(0), axes[:, :0], 0.0)


def choose_factors(cov: Floats, n: float, least: int = 1, noise: Floats | None = None) -> FactorFit:
    """Fit `least` factors or more: as many as each gain clearly more than chance would."""
    p = len(cov)
    fit = fit_factors(cov, n, least, noise)
    for k in range(least, p - 1):
        # The best factor of pure noise gains about 2 (p - k), at the Marchenko-Pastur edge.
        price = 2.5 * (p - k) + 2 * math.log(n)
        # Refitting psi adds to the gain that the next eigenvalue promises, but not fourfold.
        promise = n * _misfit(fit.spectrum[k : k + 1])
        if fit.deviance < price or (p - k > 6 and 2 * promise < price):
            break
        larger = fit_factors(cov, n, k + 1)
        if fit.deviance - larger.deviance < price:
            break
        fit = larger
    return fit


def fit_factors(cov: Floats, n: float, k: int, noise: Floats | None = None) -> FactorFit:
    """Fit k factors to the covariance of n subjects, starting from `noise` if given.

    For a given `psi` the best loadings are eigenvectors, in closed form; `log psi` climbs by
    Fisher scoring (Jöreskog 1967). With a factor a column, the columns are taken as exact.
    """
    p = len(cov)
    variance = cov.diagonal()
    floor = EXACT * variance
    if k >= p:
        return exact_factors(cov)
    if noise is None:
        # What the other columns leave of each, less its share of the doubt about the factors
        noise = 1 / np.linalg.inv(cov + np.diag(floor)).diagonal()
        signal = np.maximum(variance / noise - 1, 0)
        noise *= np.maximum(1 - k * signal / (signal.sum() + k), 0.5)
    step, best, base = np.zeros(p), math.inf, noise
    for _ in range(100):
        noise = np.minimum(np.maximum(base * np.exp(step), floor), variance)
        scale = np.sqrt(noise)
        spectrum, axes = np.linalg.eigh(cov / scale / scale[:, None])
        spectrum, axes = np.maximum(spectrum[::-1], 1e-12), axes[:, ::-1]
        kept = min(k, int(np.count_nonzero(spectrum > 1)))
        deviance = n * _misfit(spectrum[kept:])
        loss = deviance - _BARRIER * np.log(noise).sum()
        if loss > best + 1e-3:
            step /= 2
            continue
        rest = axes[:, kept:]
        slope = rest**2 @ (spectrum[kept:] - 1) + _BARRIER / n
        step = np.linalg.solve(_curvature(rest, n), slope)
        if n * (slope @ step) < 0.05 or best - loss < 1e-3:
            break
        step, best, base = step / max(1, np.abs(step).max() / 2), loss, noise
    strength = np.sqrt(np.maximum(spectrum[:k] - 1, 1e-2))
    return FactorFit(scale[:, None] * axes[:, :k] * strength, noise, spectrum, axes, deviance)


def _misfit(spectrum: Floats) -> float:
    return float((spectrum - np.log(spectrum) - 1).sum())


def _curvature(rest: Floats, n: float) -> Floats:
    curvature: Floats = (rest @ rest.T) ** 2
    curvature.flat[:: len(rest) + 1] += _BARRIER / n
    return curvature
