"""Turn wild values into gaps, and leave real tails alone."""

from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.ranked import Ranked

#: Beyond this share of a column, far values are a subgroup and not a few mistakes.
_MOST_WILD = 0.08
_MOST_FAR_ROWS = 0.025
#: A fence that only an infinity passes.
_OPEN = float(np.finfo(float).max)
NO_LIMITS = np.array([[-_OPEN], [-_OPEN], [_OPEN], [_OPEN]])
#: `Fences.limits`, in standard deviations, for a column that showed nothing unusual.
USUAL_LIMITS = np.array([[-10.0], [-5.0], [5.0], [10.0]])


@dataclass(frozen=True)
class Fences:
    """Limits for each column, in its own units."""

    #: (4, p): the low fence, the points halfway from the median to each fence, the high fence.
    limits: Floats

    def wild(self, x: Floats, whole_rows: bool) -> Bools:
        """Flag the cells beyond a fence and, if asked, the rows that are far out as a whole."""
        wild: Bools = (x < self.limits[0]) | (x > self.limits[3])
        if whole_rows and x.shape[1] > 1 and wild.any():
            rows = np.flatnonzero(wild.any(axis=1))
            far = (x[rows] < self.limits[1]) | (x[rows] > self.limits[2])
            rows = rows[far.sum(axis=1) >= max(2, x.shape[1] / 3)]
            wild[rows] = ~np.isnan(x[rows])
        return wild


@dataclass(frozen=True)
class RowFence:
    """A limit on a row's root mean square on the working scale.

    It catches a subject who is far out in every column, but in none far enough to be wild.
    """

    columns: Ints
    #: One number.
    limit: Floats

    def wild(self, z: Floats) -> Bools:
        """Flag the rows beyond the limit."""
        return row_sizes(z[:, self.columns]) > self.limit


def row_sizes(z: Floats) -> Floats:
    """Return each row's root mean square over its observed cells; NaN if it has none."""
    observed = ~np.isnan(z)
    filled = np.where(observed, z, 0.0)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", filled, filled) / observed.sum(axis=1)))


def far_rows(sizes: Floats) -> Bools:
    """Flag the few rows whose sizes a void parts from all the rest."""
    ranked = Ranked(sizes[:, None])
    far = sizes > max(_upper_fence(ranked, 1, void_only=True)[0], 3 * ranked.quantiles([0.5])[0, 0])
    return np.asarray(far & (far.sum() <= max(2, _MOST_FAR_ROWS * ranked.count[0])))


def fit_limits(x: Floats, ranked: Ranked) -> Floats:
    """Return `Fences.limits` that each column's own tails support."""
    median = ranked.quantiles([0.5])[0]
    spiked = ranked.ties(median) > 0.3 * ranked.count
    if spiked.any():
        # A spike, such as the zeros of a zero-inflated assay, says nothing about the tails.
        ranked = Ranked(np.where(spiked & (x == median), np.nan, x))
    low, high = -_upper_fence(ranked, -1), _upper_fence(ranked, 1)
    low, high = np.fmin(low, median), np.fmax(high, median)
    return np.array([low, low / 2 + median / 2, high / 2 + median / 2, high])


def _upper_fence(ranked: Ranked, sign: int, void_only: bool = False) -> Floats:
    n = ranked.count
    q10, median, q70, q90 = ranked.quantiles([0.1, 0.5, 0.7, 0.9], sign)
    deviation = (q90 - q10) / 2.563
    # An exponential tail through the 70% and 90% points passes this once in 400 columns.
    tail = q90 + (q90 - q70) / np.log(3) * (np.log(np.maximum(n, 10) / 10) + 6)
    fence = np.maximum(tail, _OPEN if void_only else median + 6 * deviation)

    # Nearer values are wild too if a void parts them from the 20 below: in an exponential or
    # lighter tail, the top spacing is about the mean excess of those 20, or less.
    most, k = np.maximum(3, (_MOST_WILD * n).astype(int)), int(np.clip(n.min() // 4, 5, 20))
    depth = np.arange(most.max() + 1)
    top = ranked.at(n[:, None] - 1 - np.arange(len(depth) + k + 1), sign)
    # Clipped, so that an enormous value cannot swamp the running sums.
    top = np.minimum(top, (median + 1e6 * deviation)[:, None])
    sums = np.cumsum(top, axis=1)
    excess = (sums[:, depth + k] - sums[:, depth]) / k - top[:, depth + k + 1]
    void = 8 * np.maximum(excess, 0.25 * deviation[:, None])
    parted = top[:, depth] > np.maximum(top[:, depth + 1] + void, (median + 5 * deviation)[:, None])
    parted &= depth < most[:, None]
    middle = (top[:, depth] + top[:, depth + 1]) / 2
    fence = np.minimum(fence, np.where(parted, middle, np.inf).min(axis=1))

    crowded = top[np.arange(len(n)), most] > fence
    return np.where(crowded | ~(deviation > 0) | (n < 10), _OPEN, fence)
