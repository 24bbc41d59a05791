"""Normal scores: the one monotone scale for ordinal, censored and skewed columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints

#: A continuous column's scores are joined by straight lines between this many points, which
#: are about a fifth of a standard deviation apart.
_KNOTS = 33


@dataclass(frozen=True)
class NormalScores:
    """An increasing piecewise-linear map for each of some columns."""

    columns: Ints
    #: Whether the column's knots are its only possible values.
    discrete: Bools
    #: (2, k): the values and the scores at all knots, column after column.
    knots: Floats
    ends: Ints

    @classmethod
    def fit(cls, x: Floats, columns: Ints, discrete: Bools) -> "NormalScores":
        """Fit the (n, len(columns)) values."""
        knots = [_knots(column, few) for column, few in zip(x.T, discrete, strict=True)]
        return cls(columns, discrete, np.hstack(knots), np.cumsum([k.shape[1] for k in knots]))

    def forward(self, x: Floats) -> Floats:
        """Score the (n, len(columns)) values."""
        return np.array([np.interp(x[:, k], *knots) for k, knots in self._each()]).T

    def backward(self, y: Floats, snap: bool = False) -> Floats:
        """Invert `forward`, within the observed range. `snap` gives the nearest real level."""
        x = np.empty_like(y)
        for k, (values, scores) in self._each():
            if snap and self.discrete[k]:
                x[:, k] = values[np.searchsorted((scores[1:] + scores[:-1]) / 2, y[:, k])]
            else:
                x[:, k] = np.interp(y[:, k], scores, values)
        return np.where(np.isnan(y), np.nan, x)

    def _each(self) -> Iterator[tuple[int, Floats]]:
        return enumerate(np.split(self.knots, self.ends[:-1], axis=1))


def _knots(column: Floats, discrete: bool) -> Floats:
    """Return (2, k) values and scores: E[z | value], for z ~ N(0, 1) cut at the values' shares."""
    from scipy.special import ndtri

    values, sizes = np.unique(column[~np.isnan(column)], return_counts=True)
    n = sizes.sum()
    density = np.exp(-0.5 * ndtri(np.append(0, np.cumsum(sizes)) / n) ** 2) / np.sqrt(2 * np.pi)
    scores = -np.diff(density) * n / sizes
    if discrete or len(values) <= _KNOTS:
        return np.array([values, scores])
    # The end values keep their own scores, as a floor or a ceiling lies far from its neighbour.
    grid = np.r_[scores[0], np.linspace(scores[1], scores[-2], _KNOTS - 2), scores[-1]]
    return np.array([np.interp(grid, scores, values), grid])
