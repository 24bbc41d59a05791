"""One channel's way to the working scale, and back."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.treatments.steps import Indicators, NormalScores, Standardise, Step
from mc2vae_plugin.data.treatments.terms import Terms
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import level_key
from mc2vae_plugin.reading.table import Numbers

#: A channel's shape counts as its latent's while at most this share of it is not continuous.
MOST_RESHAPED = 0.2
S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class ChannelScale:
    """The steps from a channel's cells to its working values, one of which is `Standardise`."""

    columns: Columns
    steps: tuple[Step, ...]
    #: (2, kept): the range, in the user's units, in which most of any group of subjects lies.
    usual: Floats
    #: By the user's column: each treatment other than "continuous", and any remark.
    treatments: dict[int, str] = field(default_factory=dict)
    remarks: dict[int, str] = field(default_factory=dict)

    def step(self, kind: type[S]) -> S | None:
        """Return the step of this kind, if the channel takes one."""
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @cached_property
    def _standard(self) -> Standardise:
        return next(step for step in self.steps if isinstance(step, Standardise))

    @property
    def kept(self) -> Ints:
        """The expanded columns that are working columns. Any `Terms` come after them."""
        return self._standard.kept

    @cached_property
    def units(self) -> Floats:
        """(2, kept): each column's mean and standard deviation before it is standardised."""
        return np.array([self._standard.centre, self._standard.spread])[:, self.kept]

    @cached_property
    def sources(self) -> Ints:
        """The user's column behind each kept column."""
        indicators = self.step(Indicators)
        return indicators.source[self.kept] if indicators else self.kept

    @cached_property
    def levels(self) -> Ints:
        """The level that each kept column indicates, or -1."""
        indicators = self.step(Indicators)
        return indicators.level[self.kept] if indicators else np.full(len(self.kept), -1)

    @cached_property
    def info(self) -> ChannelInfo:
        """What methods need to know about the channel."""
        own, sources = self.columns, self.sources.tolist()
        labels = [str(own.labels[j]) for j in sources]
        for k in np.flatnonzero(self.levels >= 0):
            labels[k] += f"={own.text(sources[k], self.levels[k])}"
        if terms := self.step(Terms):
            labels = terms.labels(labels, *self.units)
        kinds = [self.treatments[j] for j in sources if j in self.treatments]
        keeps_shape = not own.image_shape and len(kinds) <= MOST_RESHAPED * len(sources)
        discrete = sum(map(kinds.count, ("binary", "ordinal", "categorical"))) == len(sources) > 0
        level = self._upper_level() if discrete and len(sources) == 1 else None
        name = own.channel or ""
        return ChannelInfo(name, tuple(labels), keeps_shape, own.image_shape, discrete, level)

    def _upper_level(self) -> str | None:
        """Return the level that the one working column rises with, if there are only two."""
        j, scores = int(self.sources[0]), self.step(NormalScores)
        if scores and scores.knots.shape[1] == 2:
            return self.columns.text(j, scores.knots[0, 1])
        return self.columns.text(j, self.levels[0]) if self.levels[0] >= 0 else None

    @property
    def indicator_spreads(self) -> Floats:
        """By working column: what an indicator was divided by, and 1 for any other."""
        terms = np.ones(len(self.info.columns) - len(self.kept))
        return np.append(np.where(self.levels >= 0, self.units[1], 1), terms)

    def apply(self, raw: Numbers, before: Step | None = None) -> Floats:
        """Return the working values of the user's cells, or their values `before` some step."""
        x = self.columns.without_codes(raw)
        self.columns.refuse_impossible(x, self._counted)
        for step in self.steps:
            if step is before:
                break
            x = step.forward(x)
        return x

    @cached_property
    def _counted(self) -> list[int]:
        return [j for j, kind in self.treatments.items() if kind == "counts"]

    def restore(self, z: Floats, depth: Floats | None = None, snap: bool = False) -> Floats:
        """Invert `apply`, as in `Step.backward`. The default depth is the typical one."""
        for step in reversed(self.steps):
            z = step.backward(z, np.zeros(len(z)) if depth is None else depth, snap)
        return z

    @property
    def two_levels(self) -> tuple[Any, ...]:
        """A binary channel's lower and higher level; empty for any other channel."""
        if self.info.level is None:
            return ()
        j = int(self.sources[0])
        cells = self.restore(np.array([[-1e3], [1e3]]), snap=True)[:, j]
        categories = self.columns.categories.get(j)
        return tuple(categories.levels[int(cell)] if categories else float(cell) for cell in cells)

    def cells_with(self, value: object) -> Floats:
        """Return a row of cells, (1, p), with a number or a level of a one-column channel."""
        own, j = self.columns, int(self.sources[0])
        where, cells = own.describe(j), np.full((1, len(own.labels)), np.nan)
        if (self.sources != j).any():
            raise InputError(
                f"Channel {own.channel!r} has several columns, so {value!r} is not one of its "
                "values. Give a number of standard deviations of its latent."
            )
        if j in own.categories:
            levels = own.categories[j].levels
            keys = [level_key(level) for level in levels]
            if level_key(value) not in keys:
                raise InputError(f"{where} has no level {value!r}. Use one of {listing(levels)}.")
            cells[0, j] = keys.index(level_key(value))
        elif isinstance(value, Real | np.bool_) and np.isfinite(float(value)):
            cells[0, j] = value
        else:
            raise InputError(f"{where} holds numbers, and {value!r} is none. Give a number.")
        low, high = self.usual[:, 0]
        if self.step(NormalScores) and not low <= cells[0, j] <= high:
            raise InputError(f"{where} runs from {low:g} to {high:g}. Give a value in that range.")
        if np.isnan(self.apply(cells)).any():
            raise InputError(f"{where} reads {value!r} as missing. Give another value.")
        return cells
