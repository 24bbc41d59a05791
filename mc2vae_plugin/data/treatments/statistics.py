"""Moments and leading components of many columns at once."""

from functools import cached_property, lru_cache

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats

#: The components that stand for a channel. Its latent may lie behind stronger private factors.
COMPONENTS = 4


class ColumnStats:
    """Statistics of the columns of an (n, p) matrix `x`, over their observed cells.

    A column with an infinity has it as its `low` or `high`.
    """

    def __init__(self, x: Floats) -> None:
        # NumPy pays for every short row, so a narrow matrix is laid out by column.
        self.x = x = np.asarray(x, dtype=float, order="F" if x.shape[1] < 24 else "K")
        self.low, self.high = low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        #: (n, p), or None if there is no gap.
        self.gaps: Bools | None = None
        self.count = np.full(x.shape[1], len(x))
        with np.errstate(all="ignore"):
            self.varies: Bools = high - low > 1e-14 * np.maximum(high, -low)
            if np.isnan(total := np.ones(len(x)) @ x).any():
                self.gaps = np.isnan(x)
                self.count -= self.gaps.sum(axis=0)
                total = np.ones(len(x)) @ np.where(self.gaps, 0.0, x)
            self.centre: Floats = np.where(self.varies, total / self.count, low)
            #: The matrix at zero mean and unit variance, with zeros in its gaps.
            self.z = z = x - self.centre
            if self.gaps is not None:
                np.copyto(z, 0.0, where=self.gaps)
            spread = np.sqrt(np.einsum("ij,ij->j", z, z) / self.count)
            # Squares of the largest and smallest values leave the range of a float.
            extreme = self.varies & ~((spread > 1e-140) & (spread < 1e140))
            spread[extreme] = np.hypot.reduce(z[:, extreme]) / np.sqrt(self.count[extreme])
            #: The standard deviation; 1 where the column does not vary.
            self.spread: Floats = np.where(self.varies, spread, 1.0)
            z *= self.varies / self.spread

    def standardised(self, columns: Bools) -> Floats:
        """Return the flagged columns of `z` in row-major order, with NaN in the gaps."""
        z = self.z if self.gaps is None else np.where(self.gaps, np.nan, self.z)
        return np.ascontiguousarray(z if columns.all() else z.compress(columns, axis=1))

    @cached_property
    def fingerprints(self) -> Floats:
        """(2, p) random projections, equal for columns that differ only in units."""
        return np.abs([probe @ self.z for probe in _probes(len(self.z))])

    @cached_property
    def skewness(self) -> Floats:
        """Each column's third moment."""
        return np.asarray(np.einsum("ij,ij,ij->j", self.z, self.z, self.z) / self.count.clip(1))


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
