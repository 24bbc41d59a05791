"""Counts with a depth a subject, as from sequencing.

The model is x[i, j] ~ Poisson(exp(depth[i] + level[j] + e)), with e ~ N(0, sigma[j]^2). With
F(m) = E[log(x + 1)] at m = depth + level, the working value is

    y = (log(x + 1) - F(m)) / F'(m).

Its mean is zero at every depth, which log(1 + x / total) misses at low counts. It also moves one
for one with the log-rate: y is linear in x where counts are low, and their log where they are high.

Last, the noise of y is evened out over depths. Among thousands of columns, each shallow
subject would otherwise be a factor of its own, and one that all channels share.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import gammaln

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.statistics import ColumnStats
from mc2vae_plugin.data.treatments.steps import Step

_LOWEST, _HIGHEST, _STEP = -16.0, 28.0, 1 / 128
_GRID = round((_HIGHEST - _LOWEST) / _STEP)
_SIGMA_STEP, _SIGMAS = 0.125, 17
#: The noise at each depth is measured on at most this many subjects.
_NOISE_ROWS = 200


@dataclass(frozen=True)
class Counts(Step):
    """The columns of one channel that share a depth."""

    columns: Ints
    #: Each column's mean count at the typical depth.
    mean: Floats
    sigma: Floats
    #: (2, k): log depths, and what y is divided by at each.
    noise: Floats

    @classmethod
    def fit(cls, x: Floats, columns: Ints) -> "Counts":
        """Fit the given columns of `x`."""
        x = x.take(columns, axis=1)
        observed = ~np.isnan(x)
        filled = x if observed.all() else np.where(observed, x, 0.0)
        mean, even = filled.sum(axis=0) / observed.sum(axis=0), np.array([[0.0], [1.0]])
        model = cls(columns, mean, np.full(len(columns), 0.5), even)
        for _ in range(2):
            depth = model.depth(x)
            size = np.nan_to_num(np.exp(depth - np.nanmedian(depth)))
            first, second = np.array([size, size**2]) @ observed
            mean = filled.sum(axis=0) / first
            squares = np.einsum("ij,ij->j", filled, filled) - 2 * mean * (size @ filled)
            dispersion = 1 + (squares - mean * first) / (mean**2 * second)
            sigma = np.sqrt(np.log1p(np.maximum(dispersion, 0)))
            model = cls(columns, mean, np.minimum(sigma, _SIGMA_STEP * (_SIGMAS - 1)), even)
        order = np.argsort(depth)[: np.isfinite(depth).sum()]
        rows = order[
            np.linspace(0, len(order) - 1, min(len(order), _NOISE_ROWS)).round().astype(int)
        ]
        depth = model.depth(x[rows])
        grid, noise = _noise_by_depth(model._residuals(x[rows], depth), depth)
        # A subject stands out as a factor once its variance is 1 + sqrt(n / p) times the rest's.
        # Evening out more than that needs would only blur the latent.
        allowed = np.sqrt(1 + 0.5 * np.sqrt(len(x) / len(columns)))
        return replace(model, noise=np.array([grid, noise / np.clip(noise, 1 / allowed, allowed)]))

    def depth(self, x: Floats) -> Floats:
        """Return each log depth, from the counts alone. 0 is typical, and NaN means no count."""
        # Precision weights, so that a few abundant and variable columns do not set the depth.
        weights = 1 / (np.expm1(self.sigma**2) + 1 / self.mean + 0.05)
        depth = np.empty(len(x))
        for rows in _pieces(x):
            observed = ~np.isnan(x[rows])
            filled = np.where(observed, x[rows], 0.0)
            with np.errstate(divide="ignore", invalid="ignore"):
                first = np.log(filled @ (weights / self.mean) / (observed @ weights))
            first[~np.isfinite(first)] = np.nan
            depth[rows] = self._refine(first, np.log1p(filled), observed, weights)
        return depth

    def _refine(self, depth: Floats, logs: Floats, observed: Bools, weights: Floats) -> Floats:
        """Take Newton steps on the logs, whose mean a wild count does not inflate."""
        rows, weights = np.flatnonzero(~np.isnan(depth)), weights * (1 + 1 / self.mean)
        for _ in range(8):
            value, slope = self._curve(depth[rows])
            step = ((logs[rows] - value) * observed[rows]) @ weights
            step /= (slope * observed[rows]) @ weights
            depth[rows] += np.clip(step, -3, 3)
            if not len(rows := rows[np.abs(step) > 0.1]):
                break
        return depth

    def forward(self, x: Floats) -> Floats:
        y, counts = np.array(x, dtype=float), x.take(self.columns, axis=1).astype(float, copy=False)
        y[:, self.columns] = self._residuals(counts, self.depth(counts))
        return y

    def _residuals(self, x: Floats, depth: Floats) -> Floats:
        y = np.empty(x.shape)
        for rows in _pieces(x):
            value, slope = self._curve(np.nan_to_num(depth[rows]))
            y[rows] = (np.log1p(x[rows]) - value) / slope
        y /= np.interp(depth, *self.noise)[:, None]
        y[np.isnan(depth)] = np.nan
        return y

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        value, slope = self._curve(np.nan_to_num(depth))
        slope *= np.interp(np.nan_to_num(depth), *self.noise)[:, None]
        counts = np.maximum(np.expm1(np.minimum(value + slope * y[:, self.columns], 600)), 0)
        y[:, self.columns] = np.rint(counts) if snap else counts
        return y

    @cached_property
    def _starts(self) -> Ints:
        """Each column's place in the tables at the typical depth."""
        level = np.clip(np.log(self.mean) - self.sigma**2 / 2, _LOWEST + 7, _HIGHEST - 8)
        start = np.rint(self.sigma / _SIGMA_STEP) * _GRID + np.rint((level - _LOWEST) / _STEP)
        return np.asarray(start, dtype=np.intp)

    def _curve(self, depth: Floats) -> tuple[Floats, Floats]:
        """Return F and F', each (n, p)."""
        values, slopes = _tables()
        shift = np.rint(np.clip(depth, -7, 7) / _STEP).astype(np.intp)[:, None]
        cells = shift + self._starts
        return values.take(cells), slopes.take(cells)


def _noise_by_depth(y: Floats, depth: Floats) -> Floats:
    """Return (2, k) points of a smooth curve through the subjects' depths and noise levels."""
    grid = np.linspace(depth.min(), depth.max() + 1e-9, 33)
    basis = np.vander((depth - depth.mean()) / (depth.std() + 1e-9), 4)
    on_grid = np.vander((grid - depth.mean()) / (depth.std() + 1e-9), 4)
    z = ColumnStats(y).z
    gram = z @ z.T / z.shape[1]
    seen = np.maximum((~np.isnan(y)).mean(axis=1), 1e-9)
    edge = (1 + np.sqrt(len(z) / z.shape[1])) ** 2
    # Shared factors can be told from noisy subjects only once the total spread has been evened.
    total = basis @ np.linalg.lstsq(basis, np.log(gram.diagonal() / seen + 1e-9))[0]
    values, vectors = np.linalg.eigh(gram * np.exp(-np.add.outer(total, total) / 2))
    residual = vectors**2 @ np.where(values > 1.2 * edge, 0, values)
    curve = np.linalg.lstsq(basis, total + np.log(np.maximum(residual / seen, 1e-3)))[0]
    return np.array([grid, np.exp((on_grid @ curve - np.median(basis @ curve)) / 2)])


def _pieces(x: Floats) -> list[slice]:
    """Split the rows so that the temporaries of one piece stay in the cache."""
    step = max(1, 60_000 // x.shape[1])
    return [slice(start, start + step) for start in range(0, len(x), step)]


@cache
def _tables() -> tuple[Floats, Floats]:
    """Return F and F' on the grid of (sigma, m), flattened."""
    coarse = np.arange(_LOWEST - 12, _HIGHEST + 12, 1 / 16)
    rate, k = np.exp(coarse), np.arange(160)
    low = rate < 60
    poisson = np.log1p(rate) - 0.5 * rate / (1 + rate) ** 2
    poisson[low] = np.exp(np.outer(coarse[low], k) - rate[low, None] - gammaln(k + 1)) @ np.log1p(k)
    m, offsets = _LOWEST + _STEP * np.arange(_GRID), np.arange(-192, 193) / 16
    values, slopes = np.empty((2, _SIGMAS, _GRID))
    for row in range(_SIGMAS):
        kernel = np.exp(-0.5 * (offsets / max(row * _SIGMA_STEP, 1e-3)) ** 2)
        smooth = np.convolve(poisson, kernel / kernel.sum(), mode="same")
        values[row] = np.exp(np.interp(m, coarse, np.log(smooth)))
        slopes[row] = np.interp(m, coarse, np.gradient(smooth, coarse))
    return values.ravel(), slopes.ravel()
