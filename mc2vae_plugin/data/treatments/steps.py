"""What a step of a channel's scale is, and the steps that most channels take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from mc2vae_plugin.arrays import Bools, Floats, Ints

#: A continuous column's scores are joined by straight lines between this many points, which
#: are about a fifth of a standard deviation apart.
_KNOTS = 33


class Step:
    """A map of (n, p) values. It is a dataclass of numeric arrays, and is saved as those."""

    def forward(self, x: Floats) -> Floats:
        """Return the values one step nearer the working scale, without changing `x`."""
        return x

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        """Undo the step for subjects of the given log `depth`. This may overwrite `y`.

        With `snap`, a discrete column takes only values that it can have.
        """
        return y


@dataclass(frozen=True)
class Indicators(Step):
    """Replaces each categorical column by one for every level but a reference level."""

    #: The user's column behind each expanded column.
    source: Ints
    #: The level that each expanded column indicates, or -1 for a numeric one.
    level: Ints
    #: (2, k): the categorical columns, and the level of each that has no indicator.
    reference: Ints

    @classmethod
    def fit(cls, x: Floats, levels: Mapping[int, int], commonest: bool) -> "Indicators":
        """Expand the columns of `x` whose numbers of levels are given.

        The reference is the `commonest` level, or else the first, which every sample agrees on.
        """
        source = np.repeat(np.arange(x.shape[1]), [levels.get(j, 2) - 1 for j in range(x.shape[1])])
        level, reference = np.full(len(source), -1), []
        for j, count in levels.items():
            sizes = np.bincount(x[~np.isnan(x[:, j]), j].astype(int), minlength=count)
            reference.append(sizes.argmax() if commonest else 0)
            level[source == j] = np.delete(np.arange(count), reference[-1])
        return cls(source, level, np.array([list(levels), reference]))

    def forward(self, x: Floats) -> Floats:
        wide = x[:, self.source]
        return np.where((self.level < 0) | np.isnan(wide), wide, wide == self.level)

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        """Give each category its likeliest level."""
        x = y[:, np.unique(self.source, return_index=True)[1]]
        for j, reference in self.reference.T:
            shares = y[:, self.source == j]
            rest = 1 - shares.sum(axis=1)
            levels = np.append(self.level[self.source == j], reference)
            likeliest = levels[np.column_stack([shares, rest]).argmax(axis=1)]
            x[:, j] = np.where(np.isnan(rest), np.nan, likeliest)
        return x


@dataclass(frozen=True)
class NormalScores(Step):
    """The one monotone scale for ordinal, censored and skewed columns. It is piecewise linear."""

    columns: Ints
    #: Whether the column's knots are its only possible values.
    discrete: Bools
    #: (2, k): the values and the scores at all knots, column after column.
    knots: Floats
    ends: Ints

    @classmethod
    def fit(cls, x: Floats, columns: Ints, discrete: Bools) -> "NormalScores":
        """Fit the given columns of `x`."""
        knots = [_knots(x[:, j], few) for j, few in zip(columns, discrete, strict=True)]
        return cls(columns, discrete, np.hstack(knots), np.cumsum([k.shape[1] for k in knots]))

    def forward(self, x: Floats) -> Floats:
        y = np.array(x, dtype=float)
        for j, _, (values, scores) in self._each():
            y[:, j] = np.interp(y[:, j], values, scores)
        return y

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        for j, discrete, (values, scores) in self._each():
            if snap and discrete:
                nearest = np.searchsorted((scores[1:] + scores[:-1]) / 2, y[:, j])
                y[:, j] = np.where(np.isnan(y[:, j]), np.nan, values[nearest])
            else:
                y[:, j] = np.interp(y[:, j], scores, values)
        return y

    def _each(self) -> Iterator[tuple[int, bool, Floats]]:
        knots = np.split(self.knots, self.ends[:-1], axis=1)
        return zip(self.columns, self.discrete, knots, strict=True)


def _knots(column: Floats, discrete: bool) -> Floats:
    """Return (2, k) values and scores: E[z | value], for z ~ N(0, 1) cut at the values' shares."""
    values, sizes = np.unique(column[~np.isnan(column)], return_counts=True)
    n = sizes.sum()
    density = np.exp(-0.5 * ndtri(np.append(0, np.cumsum(sizes)) / n) ** 2) / np.sqrt(2 * np.pi)
    scores = -np.diff(density) * n / sizes
    if discrete or len(values) <= _KNOTS:
        return np.array([values, scores])
    # The end values keep their own scores, as a floor or a ceiling lies far from its neighbour.
    grid = np.r_[scores[0], np.linspace(scores[1], scores[-2], _KNOTS - 2), scores[-1]]
    return np.array([np.interp(grid, scores, values), grid])


@dataclass(frozen=True)
class Standardise(Step):
    """Shifts and scales the columns, and leaves out all but the `kept` ones."""

    centre: Floats
    spread: Floats
    kept: Ints

    def forward(self, x: Floats) -> Floats:
        z: Floats = np.subtract(x, self.centre, dtype=float, order="C")
        z *= 1 / self.spread
        return z if len(self.kept) == z.shape[1] else z.take(self.kept, axis=1)

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        x = np.tile(self.centre, (len(y), 1))
        x[:, self.kept] += y * self.spread[self.kept]
        x[np.isnan(y).all(axis=1)] = np.nan
        return x


@dataclass(frozen=True)
class Tails(Step):
    """Pulls in far values, so that a slip of the keyboard cannot outweigh a whole column.

    Beyond a bound b, x becomes b + w u / (1 + |u|), with u = (x - b) / w. The width w is a sixth
    of the distance between the two bounds, so that a normal column ends 8 standard deviations out.
    The step is not undone, since a model's prediction lies on the straight part.
    """

    #: (2, p), and infinite for a column that is left alone.
    bounds: Floats

    def forward(self, x: Floats) -> Floats:
        low, high = self.bounds
        if low.max() <= np.fmin.reduce(x, axis=None) and np.fmax.reduce(x, axis=None) <= high.min():
            return x
        far = ((x < low) | (x > high)).nonzero()
        columns = far[1]
        bound, width = np.clip(x[far], low[columns], high[columns]), (high - low)[columns] / 6
        excess, pulled = x[far] - bound, np.array(x)
        pulled[far] = bound + np.copysign(width - width / (1 + np.abs(excess) / width), excess)
        return pulled
