"""One channel's way to the working scale, and back."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.data.block import describe_column
from mc2vae_plugin.data.declarations import numeric_codes
from mc2vae_plugin.data.treatments.counts import Counts
from mc2vae_plugin.data.treatments.fences import Fences, RowFence
from mc2vae_plugin.data.treatments.indicators import Indicators
from mc2vae_plugin.data.treatments.logs import Logs
from mc2vae_plugin.data.treatments.redundancy import Rebuild
from mc2vae_plugin.data.treatments.scores import NormalScores
from mc2vae_plugin.data.treatments.squares import Squares
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.cells import Categories, cell_text
from mc2vae_plugin.reading.table import Numbers

#: A channel's shape counts as its latent's while at most this share of it is not continuous.
_MOST_RESHAPED = 0.2


@dataclass(frozen=True)
class Columns:
    """A channel's columns as the user has them."""

    #: None for the covariates.
    channel: str | None
    labels: Sequence[Hashable]
    #: False if the labels are mere positions.
    named: bool
    image_shape: tuple[int, ...] | None
    categories: dict[int, Categories]
    #: Declared and evident missing codes, as in `Declared.missing`.
    missing: dict[str, list[int] | None]

    def without_codes(self, raw: Numbers) -> Numbers:
        """Return the cells with NaN for each numeric missing code; a copy if that changes any."""
        x = raw
        for code, columns in numeric_codes(self.missing):
            # In float32, a code such as -99.9 is not its float64 self.
            hits = raw == (raw.dtype.type(code) if raw.dtype.kind == "f" else code)
            hits[:, list(self.categories)] = False
            if columns is not None:
                hits[:, np.delete(np.arange(raw.shape[1]), columns)] = False
            if hits.any():
                x = np.where(hits, np.nan, x)
        return x

    def refuse_infinities(self, x: Numbers) -> None:
        """Raise if a cell is infinite."""
        if (columns := np.flatnonzero(np.isinf(x).any(axis=0))).size:
            raise InputError(
                f"{describe_column(self.channel, self.labels[columns[0]])} holds an infinite "
                "value. Correct it, or replace it with NaN to mark a gap."
            )

    def present(self, x: Floats, index: pd.Index | None = None) -> Any:
        """Return cells as a DataFrame with the levels of categories, or as images."""
        if self.image_shape:
            return x.reshape(len(x), *self.image_shape)
        frame = pd.DataFrame(x, index=index)
        for j, categories in self.categories.items():
            levels = np.array([*categories.levels, np.nan], dtype=object)
            frame[j] = levels[np.nan_to_num(np.rint(x[:, j]), nan=-1).astype(int)]
        return frame.set_axis(pd.Index(self.labels), axis=1)


@dataclass(frozen=True, kw_only=True)
class ChannelScale:
    """The steps, in order. Those after `indicators` see its expanded columns."""

    columns: Columns
    indicators: Indicators | None = None
    fences: Fences
    logs: Logs | None = None
    scores: NormalScores | None = None
    counts: Counts | None = None
    centre: Floats
    spread: Floats
    row_fence: RowFence | None = None
    #: The columns that reach the working scale.
    kept: Ints
    rebuild: Rebuild | None = None
    #: Further working columns, which only covariates have.
    squares: Squares | None = None
    #: By the user's column: each treatment other than "continuous", and any remark.
    treatments: dict[int, str] = field(default_factory=dict)
    remarks: dict[int, str] = field(default_factory=dict)

    @cached_property
    def info(self) -> ChannelInfo:
        """What methods need to know about the channel."""
        own, kept = self.columns, self.kept.tolist()
        if self.indicators:
            levels = self.indicators.level[kept].tolist()
            kept = self.indicators.source[kept].tolist()
            labels = [
                str(own.labels[j])
                + (f"={cell_text(own.categories[j].levels[k])}" if k >= 0 else "")
                for j, k in zip(kept, levels, strict=True)
            ]
        else:
            labels = [str(own.labels[j]) for j in kept]
        labels += [f"{labels[k]}^2" for k in self.squares.columns] if self.squares else []
        reshaped = sum(j in self.treatments for j in kept) if self.treatments else 0
        keeps_shape = not own.image_shape and reshaped <= _MOST_RESHAPED * len(kept)
        return ChannelInfo(own.channel or "", tuple(labels), keeps_shape, own.image_shape)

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
        bent = self.logs or self.scores or self.counts
        if not bent:
            z = self._standardise(x)
            low, high = self._inside
            if not (np.fmin.reduce(z, axis=None) < low or np.fmax.reduce(z, axis=None) > high):
                return self._finish(z)
        self.columns.refuse_infinities(given)
        x = np.where(self.fences.wild(x, self.columns.channel is not None), np.nan, x)
        x = x.astype(float, copy=False)
        for step in (self.logs, self.scores, self.counts):
            if step:
                x[:, step.columns] = step.forward(x[:, step.columns])
        return self._finish(self._standardise(x))

    def depth(self, raw: Numbers) -> Floats | None:
        """Return the subjects' log depths, if the channel holds counts."""
        if not self.counts:
            return None
        x = np.asarray(self.columns.without_codes(raw), dtype=float)
        x = self.indicators.forward(x) if self.indicators else x
        x = np.where(self.fences.wild(x, whole_rows=True), np.nan, x)
        return self.counts.depth(x[:, self.counts.columns])

    def restore(self, z: Floats, depth: Floats | None = None, snap: bool = False) -> Floats:
        """Invert `apply`. With `snap`, discrete columns take only values that they can have."""
        x = np.tile(self.centre, (len(z), 1))
        x[:, self.kept] += z * self.spread[self.kept]
        x[np.isnan(z).all(axis=1)] = np.nan
        if self.logs:
            x[:, self.logs.columns] = self.logs.backward(x[:, self.logs.columns])
        if self.scores:
            x[:, self.scores.columns] = self.scores.backward(x[:, self.scores.columns], snap)
        if self.counts:
            depth = np.zeros(len(z)) if depth is None else depth
            counts = self.counts.backward(x[:, self.counts.columns], depth)
            x[:, self.counts.columns] = np.rint(counts) if snap else counts
        if self.rebuild:
            self.rebuild.fill(x)
        return self.indicators.backward(x) if self.indicators else x

    @cached_property
    def _inside(self) -> tuple[float, float]:
        """The working values between which no cell of any column is wild."""
        with np.errstate(over="ignore"):
            low, high = (self.fences.limits[[0, 3]] - self.centre) / self.spread
        return float(np.fmax.reduce(low, initial=-1e300)), float(
            np.fmin.reduce(high, initial=1e300)
        )

    def _standardise(self, x: Numbers) -> Floats:
        z: Floats = np.subtract(x, self.centre, dtype=float, order="C")
        z *= 1 / self.spread
        return z

    def _finish(self, z: Floats) -> Floats:
        if self.row_fence:
            z[self.row_fence.wild(z)] = np.nan
        z = z if len(self.kept) == z.shape[1] else z.take(self.kept, axis=1)
        return self.squares.forward(z) if self.squares else z
