"""Moments and leading components of many columns at once."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class ColumnStats:
    """Statistics of the columns of an (n, p) matrix, over their observed cells."""

    #: The matrix at zero mean and unit variance, with zeros in its gaps.
    z: Floats
    #: (n, p), or None if there is no gap.
    gaps: Bools | None
    count: Ints
    low: Floats
    high: Floats
    centre: Floats
    #: The standard deviation; 1 where the column does not vary.
    spread: Floats
    varies: Bools

    def standardised(self, columns: Ints | None = None) -> Floats:
        """Return columns of `z` in row-major order, with NaN in the gaps."""
        z = self.z if self.gaps is None else np.where(self.gaps, np.nan, self.z)
        return z if columns is None else z.take(columns, axis=1)

    def fingerprints(self) -> Floats:
        """Return (2, p) random projections, equal for columns that differ only in units."""
        return np.abs(_probes(len(self.z)) @ self.z)

    def skewness(self) -> Floats:
        """Return each column's third moment."""
        return np.asarray(np.einsum("ij,ij,ij->j", self.z, self.z, self.z) / self.count.clip(1))


def column_stats(x: Floats) -> ColumnStats:
    """Summarise a matrix. A column with an infinity has it as its `low` or `high`."""
    n, p = x.shape
    gaps, count = None, np.full(p, n)
    with np.errstate(all="ignore"):
        low, high = _down_columns(np.fmin, x), _down_columns(np.fmax, x)
        total = np.ones(n) @ x
        if np.isnan(total).any():
            gaps = np.isnan(x)
            count = n - gaps.sum(axis=0)
            total = np.ones(n) @ np.where(gaps, 0.0, x)
        centre = total / count
        varies = high - low > 1e-14 * np.maximum(high, -low)
        z = np.subtract(x, centre, order="C")
        if gaps is not None:
            np.copyto(z, 0.0, where=gaps)
        spread = np.sqrt(np.einsum("ij,ij->j", z, z) / count)
        for j in (varies & ~((spread > 1e-140) & (spread < 1e140))).nonzero()[0]:
            # The squares of such values leave the range of a float.
            width = high[j] - low[j]
            spread[j] = width * np.sqrt(np.sum((z[:, j] / width) ** 2) / count[j])
        spread[~varies] = 1.0
        z *= varies / spread
    return ColumnStats(z, gaps, count, low, high, np.where(varies, centre, low), spread, varies)


def leading_components(z: Floats, most: int) -> Floats:
    """Return (n, k) scores of unit variance: the first component, and those above pure noise.

    `z` is (n, p), standardised, with zeros in its gaps.
    """
    n, p = z.shape
    if p > 8 * most:
        # Two rounds of subspace iteration, so that no p x p matrix is formed.
        basis = np.random.default_rng(0).standard_normal((p, 4 * most))
        for _ in range(2):
            basis = np.linalg.qr(z.T @ (z @ basis))[0]
        z = z @ basis
    values, vectors = np.linalg.eigh(z.T @ z / n)
    clear = np.sum(values > (1 + np.sqrt(p / n)) ** 2)  # the Marchenko-Pastur edge
    top = slice(None, -1 - np.clip(clear, 1, most), -1)
    return np.asarray(z @ (vectors[:, top] / np.sqrt(np.maximum(values[top], 1e-12))))


def _down_columns(extreme: np.ufunc, x: Floats) -> Floats:
    """Reduce each column. NumPy pays for every short row, so rows are first laid end to end."""
    (n, p), fold = x.shape, 32
    if p < 100 and n > 4 * fold and x.flags.c_contiguous:
        whole = n - n % fold
        folded = extreme.reduce(x[:whole].reshape(-1, fold * p))
        x = np.concatenate([folded.reshape(fold, p), x[whole:]])
    return np.asarray(extreme.reduce(x))


@lru_cache(maxsize=2)
def _probes(n: int) -> Floats:
    return np.asarray(np.random.default_rng(0).standard_normal((2, n)) / np.sqrt(n))
