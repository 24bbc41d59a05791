"""Normal scores for ordinal columns and for those with a floor or a ceiling."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.ranked import Ranked

#: A column with more distinct values than this is continuous.
MOST_LEVELS = 12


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
    def fit(cls, x: Floats, discrete: Mapping[int, bool]) -> "NormalScores":
        """Fit the columns that `discrete` lists, as ordinal where it is True, else as censored."""
        knots = [_knots(x[:, j], ordinal) for j, ordinal in discrete.items()]
        ends = np.cumsum([k.shape[1] for k in knots])
        return cls(np.array([*discrete]), np.array([*discrete.values()]), np.hstack(knots), ends)

    def forward(self, x: Floats) -> Floats:
        """Score the (n, len(columns)) values."""
        return np.array([np.interp(x[:, k], *knots) for k, knots in self._each()]).T

    def backward(self, y: Floats, snap: bool) -> Floats:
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


def count_levels(ranked: Ranked, limits: Floats) -> Ints:
    """Count each column's distinct values between its fences."""
    inside = (ranked.values[:, :-1] >= limits[0][:, None]) & (
        ranked.values[:, 1:] <= limits[3][:, None]
    )
    return np.asarray(1 + (ranked.steps() & inside).sum(axis=1))


def is_censored(ranked: Ranked, limits: Floats, levels: Ints) -> Bools:
    """Flag the columns whose values pile up at their lowest or highest."""
    censored = np.zeros(len(levels), dtype=bool)
    for sign, fence in ((1, limits[0]), (-1, limits[3])):
        wild = (sign * ranked.values < sign * fence[:, None]).sum(axis=1)
        mass = ranked.ties(sign * ranked.at(wild[:, None], sign)[:, 0])
        beside = ranked.ties(sign * ranked.at((wild + mass)[:, None], sign)[:, 0])
        censored |= _piles_up(mass, beside, ranked.count, levels)
    return censored


def _piles_up(mass: Ints, beside: Ints, n: Ints | int, levels: Ints | int) -> Bools:
    return np.asarray(
        (mass >= np.maximum(4, 0.03 * n)) & (mass > 2 * np.maximum(beside, n / levels))
    )


def _knots(column: Floats, ordinal: bool) -> Floats:
    from scipy.special import ndtri

    values, sizes = np.unique(column[~np.isnan(column)], return_counts=True)
    n = sizes.sum()
    # E[z | level] for a standard normal z that is cut at the levels' cumulative shares.
    density = np.exp(-0.5 * ndtri(np.append(0, np.cumsum(sizes)) / n) ** 2) / np.sqrt(2 * np.pi)
    scores = -np.diff(density) * n / sizes
    if ordinal or len(values) <= MOST_LEVELS:
        return np.array([values, scores])
    inner, weights = slice(1, -1), sizes[1:-1]
    moments = np.cov(values[inner] / np.ptp(values), scores[inner], fweights=weights)
    if moments[0, 1] ** 2 < 0.9 * moments[0, 0] * moments[1, 1]:
        # The uncensored part is far from a cut normal, so it is scored by rank too.
        grid = np.r_[scores[0], np.linspace(scores[1], scores[-2], 31), scores[-1]]
        return np.array([np.interp(grid, scores, values), grid])
    slope = np.ptp(values) * moments[0, 1] / moments[1, 1]
    line = np.average(values[inner] - slope * scores[inner], weights=weights) + slope * scores
    knots = np.array([values[[0, 1, -2, -1]]] * 2)
    piled = _piles_up(sizes[[0, -1]], sizes[[1, -2]], n, len(values))
    for end, outward, pick in ((0, -1, min), (-1, 1, max)):
        if piled[end]:
            knots[1, end] = pick(line[end], values[end])
        else:
            knots[:, end] += outward * 100 * np.ptp(values)
    return knots
