"""Order statistics of many columns at once."""

import numpy as np
from numpy.typing import ArrayLike

from mc2vae_plugin.arrays import Bools, Floats, Ints


class Ranked:
    """The sorted observed values of p columns.

    Methods take a `sign` a column, and answer for `sign * column`. Both tails are thus read by
    the same code, which is what makes the treatments indifferent to a column's sign.
    """

    def __init__(self, x: Floats) -> None:
        #: (p, n), ascending, with the gaps last.
        self.values = np.array(x.T, order="C")
        self.values.sort()
        self.count: Ints = len(x) - np.isnan(self.values).sum(axis=1)

    def at(self, ranks: Ints, sign: ArrayLike = 1) -> Floats:
        """Return the (p, k) values at the given ranks, the smallest being rank 0."""
        signs, last = np.reshape(sign, (-1, 1)), self.count[:, None] - 1
        ranks = np.maximum(np.minimum(ranks, last), 0)
        places = np.where(signs > 0, ranks, last - ranks)
        return np.asarray(signs * self.values[np.arange(len(last))[:, None], places])

    def quantiles(self, levels: ArrayLike, sign: ArrayLike = 1) -> Floats:
        """Return (k, p) quantiles, interpolated between ranks."""
        position = (self.count[:, None] - 1) * np.asarray(levels)
        below = np.floor(position).astype(int)
        low, high = self.at(below, sign), self.at(below + 1, sign)
        return np.asarray(low + (position - below) * (high - low)).T

    def steps(self) -> Bools:
        """Return (p, n - 1): whether each sorted value is followed by a larger one."""
        return self.values[:, 1:] > self.values[:, :-1]

    def ties(self, values: Floats) -> Ints:
        """Count the cells of each column that equal its entry in `values`."""
        return np.asarray((self.values == values[:, None]).sum(axis=1))
