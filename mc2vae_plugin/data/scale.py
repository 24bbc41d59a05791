"""One channel's way to the working scale, and back."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.data.columns import Columns, describe_column
from mc2vae_plugin.data.format1 import FencesAndLogs
from mc2vae_plugin.data.treatments.counts import Counts
from mc2vae_plugin.data.treatments.indicators import Indicators
from mc2vae_plugin.data.treatments.redundancy import Rebuild
from mc2vae_plugin.data.treatments.scores import NormalScores
from mc2vae_plugin.data.treatments.tails import OPEN, Tails
from mc2vae_plugin.data.treatments.terms import Terms
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import cell_text, level_key
from mc2vae_plugin.reading.table import Numbers

#: A channel's shape counts as its latent's while at most this share of it is not continuous.
MOST_RESHAPED = 0.2
_DISCRETE = ("binary", "ordinal", "categorical")


@dataclass(frozen=True, kw_only=True)
class ChannelScale:
    """The steps, in order. Those after `indicators` see its expanded columns."""

    columns: Columns
    indicators: Indicators | None = None
    format1: FencesAndLogs | None = None
    tails: Tails | None = None
    scores: NormalScores | None = None
    counts: Counts | None = None
    centre: Floats
    spread: Floats
    #: The columns that reach the working scale.
    kept: Ints
    rebuild: Rebuild | None = None
    #: Further working columns, after the user's own. Only covariates have them.
    terms: Terms | None = None
    #: (2, p): the range, in the user's units, in which most of any group of subjects lies.
    usual: Floats
    #: By the user's column: each treatment other than "continuous", and any remark.
    treatments: dict[int, str] = field(default_factory=dict)
    remarks: dict[int, str] = field(default_factory=dict)

    @cached_property
    def sources(self) -> Ints:
        """The user's column behind each working column, up to where the `terms` begin."""
        return self.indicators.source[self.kept] if self.indicators else self.kept

    @cached_property
    def info(self) -> ChannelInfo:
        """What methods need to know about the channel."""
        own, sources = self.columns, self.sources.tolist()
        labels = [str(own.labels[j]) for j in sources]
        if self.indicators:
            for k, level in enumerate(self.indicators.level[self.kept].tolist()):
                if level >= 0:
                    labels[k] += f"={cell_text(own.categories[sources[k]].levels[level])}"
        if self.terms:
            labels = self.terms.labels(labels, self.centre[self.kept], self.spread[self.kept])
        kinds = [self.treatments[j] for j in sources if j in self.treatments]
        keeps_shape = not own.image_shape and len(kinds) <= MOST_RESHAPED * len(sources)
        discrete = sum(kind in _DISCRETE for kind in kinds) == len(sources) > 0
        level = self._upper_level() if discrete and len(sources) == 1 else None
        name = own.channel or ""
        return ChannelInfo(name, tuple(labels), keeps_shape, own.image_shape, discrete, level)

    @property
    def indicator_spreads(self) -> Floats:
        """By working column: what an indicator was divided by, and 1 for any other."""
        steps = np.ones(len(self.info.columns))
        if self.indicators:
            spreads = np.where(self.indicators.level >= 0, self.spread, 1.0)
            steps[: len(self.kept)] = spreads[self.kept]
        return steps

    def apply(self, raw: Numbers) -> Floats:
        """Return the working values of the user's cells."""
        given = self.columns.without_codes(raw)
        x = self.indicators.forward(given) if self.indicators else given
        if not (self.format1 or self.scores or self.counts):
            z = self._standardise(x)
            low, high = self._straight
            if not (np.fmin.reduce(z, axis=None) < low or np.fmax.reduce(z, axis=None) > high):
                return self._finish(z)
        self.columns.refuse_infinities(given)
        x = self._bounded(np.array(x, dtype=float))
        for step in (self.scores, self.counts):
            if step:
                x[:, step.columns] = step.forward(x[:, step.columns])
        z = self._standardise(x)
        return self._finish(self.format1.fence_rows(z) if self.format1 else z)

    def working_value(self, value: object) -> Floats:
        """Return the working columns, (k,), for a number or a level of a one-column channel."""
        own, j = self.columns, int(self.sources[0])
        where = describe_column(own.channel, own.labels[j])
        if (self.sources != j).any():
            raise InputError(
                f"Channel {own.channel!r} has several columns, so {value!r} is not one of its "
                "values. Give a number of standard deviations of its latent."
            )
        cells = np.full((1, len(own.labels)), np.nan)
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
        low, high = self.usual[:, self.kept[0]]
        if self.scores and not low <= cells[0, j] <= high:
            raise InputError(f"{where} runs from {low:g} to {high:g}. Give a value in that range.")
        if np.isnan(z := self.apply(cells)[0]).any():
            raise InputError(f"{where} reads {value!r} as missing. Give another value.")
        return np.asarray(z)

    def depth(self, raw: Numbers) -> Floats | None:
        """Return the subjects' log depths, if the channel holds counts."""
        if not self.counts:
            return None
        x = np.asarray(self.columns.without_codes(raw), dtype=float)
        x = self._bounded(self.indicators.forward(x) if self.indicators else x)
        return self.counts.depth(x[:, self.counts.columns])

    def restore(self, z: Floats, depth: Floats | None = None, snap: bool = False) -> Floats:
        """Invert `apply`, but for the tails: a model's prediction is on the straight part.

        With `snap`, discrete columns take only values that they can have.
        """
        x = np.tile(self.centre, (len(z), 1))
        x[:, self.kept] += z * self.spread[self.kept]
        x[np.isnan(z).all(axis=1)] = np.nan
        if self.format1:
            x[:, self.format1.logged] = self.format1.backward(x[:, self.format1.logged])
        if self.scores:
            x[:, self.scores.columns] = self.scores.backward(x[:, self.scores.columns], snap)
        if self.counts:
            depth = np.zeros(len(z)) if depth is None else depth
            counts = self.counts.backward(x[:, self.counts.columns], depth)
            x[:, self.counts.columns] = np.rint(counts) if snap else counts
        if self.rebuild:
            self.rebuild.fill(x)
        return self.indicators.backward(x) if self.indicators else x

    def _upper_level(self) -> str | None:
        """Return the level that the one working column rises with, if there are only two."""
        j, values = int(self.sources[0]), self.scores.knots[0] if self.scores else np.empty(0)
        categories = self.columns.categories.get(j)
        if self.indicators and categories and (level := self.indicators.level[self.kept[0]]) >= 0:
            return cell_text(categories.levels[level])
        if len(values) != 2:
            return None
        return cell_text(categories.levels[int(values[1])] if categories else float(values[1]))

    @cached_property
    def _straight(self) -> tuple[float, float]:
        """The working values between which no column's tail begins."""
        with np.errstate(over="ignore"):
            bounds = self.tails.bounds if self.tails else np.array([[-OPEN], [OPEN]])
            low, high = (bounds - self.centre) / self.spread
        return float(np.fmax.reduce(low, initial=-OPEN)), float(np.fmin.reduce(high, initial=OPEN))

    def _bounded(self, x: Floats) -> Floats:
        if self.format1:
            return self.format1.forward(x, whole_rows=self.columns.channel is not None)
        if self.counts:
            counted = self.counts.columns
            sources = self.indicators.source[counted] if self.indicators else counted
            self.columns.refuse_negative_counts(np.fmin.reduce(x)[counted], sources)
        return self.tails.forward(x) if self.tails else x

    def _standardise(self, x: Numbers) -> Floats:
        z: Floats = np.subtract(x, self.centre, dtype=float, order="C")
        z *= 1 / self.spread
        return z

    def _finish(self, z: Floats) -> Floats:
        z = z if len(self.kept) == z.shape[1] else z.take(self.kept, axis=1)
        return self.terms.forward(z) if self.terms else z
