"""Moments and leading components of many columns at once."""

from functools import cached_property, lru_cache

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats


class ColumnStats:
    """Statistics of the columns of an (n, p) matrix `x`, over their observed cells.

    A column with an infinity has it as its `low` or `high`.
    """

    def __init__(self, x: Floats) -> None:
        # NumPy pays for every short row, so a narrow matrix is laid out by column.
        self.x = x = np.asarray(x, dtype=float, order="F" if x.shape[1] < 100 else "K")
        self.low, self.high = np.fmin.reduce(x), np.fmax.reduce(x)
        gaps = np.isnan(x)
        #: (n, p), or None if there is no gap.
        self.gaps: Bools | None = gaps if gaps.any() else None
        self.count = len(x) - (np.zeros(x.shape[1], int) if self.gaps is None else gaps.sum(axis=0))
        with np.errstate(all="ignore"):
            self.varies: Bools = self.high - self.low > 1e-14 * np.maximum(self.high, -self.low)
            # Values are first put between 0 and 1, where no square can leave the range of a float.
            width = np.where(self.varies, self.high - self.low, 1)
            z = x - self.low
            z *= self.varies / width
            mean = np.ones(len(x)) @ self._zero_gaps(z) / self.count
            z -= mean
            deviation = np.sqrt(np.einsum("ij,ij->j", self._zero_gaps(z), z) / self.count)
            deviation[~self.varies] = 1
            z *= 1 / deviation
            #: The mean and the standard deviation, which is 1 where the column does not vary.
            self.centre, self.spread = self.low + width * mean, width * deviation
        #: The matrix at zero mean and unit variance, with zeros in its gaps.
        self.z: Floats = z

    def standardised(self, columns: Bools) -> Floats:
        """Return the flagged columns of `z` in row-major order, with NaN in the gaps."""
        z = self.z if self.gaps is None else np.where(self.gaps, np.nan, self.z)
        return np.ascontiguousarray(z if columns.all() else z.compress(columns, axis=1))

    @cached_property
    def fingerprints(self) -> Floats:
        """(2, p) random projections, equal for columns that differ only in units."""
        return np.abs(_probes(len(self.z)) @ self.z)

    @cached_property
    def skewness(self) -> Floats:
        """Each column's third moment."""
        return np.asarray(np.einsum("ij,ij,ij->j", self.z, self.z, self.z) / self.count.clip(1))

    def _zero_gaps(self, z: Floats) -> Floats:
        if self.gaps is not None:
            np.copyto(z, 0.0, where=self.gaps)
        return z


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


@lru_cache(maxsize=2)
def _probes(n: int) -> Floats:
    return np.asarray(np.random.default_rng(0).standard_normal((2, n)) / np.sqrt(n))
