"""A cheap look at every column, which picks out the few that need a closer one."""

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

    def shape(self) -> tuple[Floats, Floats]:
        """Return each column's skewness and kurtosis."""
        third, fourth = np.zeros((2, self.z.shape[1]))
        # Pieces small enough for their squares to stay in the cache.
        step = max(1, 32_768 // self.z.shape[1])
        for start in range(0, len(self.z), step):
            z = self.z[start : start + step]
            squares = z * z
            third += np.einsum("ij,ij->j", squares, z)
            fourth += np.einsum("ij,ij->j", squares, squares)
        count = np.maximum(self.count, 1)
        return third / count, fourth / count


def profile_columns(x: Floats) -> ColumnStats:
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


def looks_unusual(x: Floats, profile: ColumnStats, skewness: Floats, kurtosis: Floats) -> Bools:
    """Flag the columns that might be discrete, bounded, skewed, coded or contaminated."""
    low, high, error = profile.low, profile.high, np.sqrt(6 / np.maximum(profile.count, 1))
    reach = np.maximum(high - profile.centre, profile.centre - low) / profile.spread
    unusual: Bools = (
        (np.abs(skewness) > np.maximum(0.3, 4.5 * error))
        | (kurtosis - 3 > np.maximum(0.5, 14 * error))
        | (reach > 5.5)
        | (low == np.rint(low))
        | (high == np.rint(high))
    )
    ends = x == low
    ends |= x == high
    if np.count_nonzero(ends) > 2 * len(low) or not profile.varies.all():
        unusual |= ends.sum(axis=0) > 2
    return unusual & profile.varies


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
