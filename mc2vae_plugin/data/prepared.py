"""New data on the working scale, and its way back to the user's units and types."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.condition_means import ConditionMeans
from mc2vae_plugin.data.conditions import Rescaling
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.treatments.counts import Counts
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.reading.cells import FREE_TEXT
from mc2vae_plugin.reading.table import Numbers

#: Fewer values than this may all be extreme by right.
_TELLING = 5
#: No real group lies within this many standard deviations of 0 in every column.
_TINY = 0.1


def refuse_other_units(scale: ChannelScale, raw: Numbers) -> None:
    """Raise if a column, or a whole channel, lies where the fitted subjects' values never did."""
    own = scale.columns
    x = np.asarray(own.without_codes(raw), dtype=float)[:, scale.sources]
    x[:, scale.levels >= 0] *= 0  # a category has no units
    low, high = scale.usual
    seen, outside = (~np.isnan(x)).sum(axis=0), ((x < low) | (x > high)).sum(axis=0)
    odd = (2 * outside > seen) & (seen >= _TELLING)
    if 2 * outside.sum() > seen.sum() >= _TELLING:
        odd = 2 * outside > seen
    elif own.channel and not odd.any() and set(scale.treatments.values()) <= {"dropped"}:
        # Values that are divided by 1,000 may stay within the range, but they huddle at 0.
        lowest, highest = np.fmin.reduce(x), np.fmax.reduce(x)
        tiny = _TINY * scale.units[1]
        huddled = (-tiny < lowest) & (lowest < highest) & (highest < tiny) & (seen >= MIN_SUBJECTS)
        odd = huddled & huddled.all()
    if odd.any():
        k = int(odd.argmax())
        raise InputError(
            f"{own.describe(scale.sources[k])} seems to be in other "
            f"units: it runs from {np.nanmin(x[:, k]):.4g} to {np.nanmax(x[:, k]):.4g}, and the "
            f"model was fitted on values of about {low[k]:.4g} to {high[k]:.4g} at most. Convert "
            "it to the units of the fitted data."
        )


@dataclass(frozen=True)
class Prepared:
    """New subjects. Each method returns a channel as a DataFrame, or as an array of images.

    Those that take `values` take all subjects' (n, p) working values.
    """

    scales: Mapping[str, ChannelScale]
    cohort: Cohort
    blocks: Mapping[str, Block]
    means: ConditionMeans | None
    rescaling: Rescaling | None

    def original(self, name: str) -> Any:
        """Return a channel as it was given, with NaN for missing codes."""
        return self._typed(name, self._cells(name))

    def restore(self, name: str, values: Floats) -> Any:
        """Return the values in the user's units, and counts at each subject's own depth."""
        return self.scales[name].columns.present(self._restored(name, values), self.cohort.index)

    def filled(self, name: str, values: Floats) -> Any:
        """Return a channel as it was given, with the values in its gaps."""
        cells = self._cells(name)
        return self._typed(name, np.where(np.isnan(cells), self._restored(name, values), cells))

    def changed(self, name: str, values: Floats, rows: Bools, rng: np.random.Generator) -> Any:
        """Return a channel in which the subjects `rows` have moved to the values.

        Whole numbers and levels are rounded up or down at random, so that a shift of less than
        half a step is not lost from their mean.
        """
        scale, cells = self.scales[name], self._cells(name)
        if not (self.blocks[name].selection and rows.any()):
            return self._typed(name, cells)
        # What the working scale leaves out of a cell, such as a far tail, stays with its subject.
        own = np.nan_to_num(cells - scale.restore(scale.apply(cells), self._depth(name)))
        moved = self._restored(name, values) + own
        whole = np.array([dtype.kind in "biu" for dtype in self.blocks[name].dtypes])
        whole[list(scale.columns.categories)] = True
        if not scale.columns.image_shape:
            moved[:, whole] = np.floor(moved[:, whole] + rng.random((len(cells), whole.sum())))
        return self._typed(name, np.where(rows[:, None] & ~np.isnan(cells + moved), moved, cells))

    def _cells(self, name: str) -> Floats:
        block = self.blocks[name]
        return np.array(block.columns.without_codes(block.take(slice(None))), dtype=float)

    def _depth(self, name: str) -> Floats | None:
        scale = self.scales[name]
        if not (counts := scale.step(Counts)):
            return None
        return counts.depth(scale.apply(self._cells(name), before=counts)[:, counts.columns])

    def _restored(self, name: str, values: Floats) -> Floats:
        if self.rescaling:
            values = self.rescaling.stretch(name, values, self.cohort.design.condition, 1)
        if self.means:
            values = self.means.shift(name, values, self.cohort.design, 1)
        return self.scales[name].restore(values, self._depth(name))

    def _typed(self, name: str, x: Floats) -> Any:
        """Present cells, with each column in the type that it came in if that can hold them."""
        block = self.blocks[name]
        frame, categories = block.columns.present(x, self.cohort.index), block.columns.categories
        if block.columns.image_shape or not block.selection:
            return frame
        if len(set(block.dtypes)) == 1 and not categories:
            return _cast(frame, block.dtypes[0])
        places = [(table, j) for table, run in block.selection for j in run]
        for k, (table, j) in ((k, places[k]) for k in categories if categories[k] == FREE_TEXT):
            frame.isetitem(k, block.tables.aligned(table, block.tables[table].column(j)).array)
        return pd.concat([_cast(frame.iloc[:, [j]], x) for j, x in enumerate(block.dtypes)], axis=1)


def _cast(frame: pd.DataFrame, dtype: Any) -> pd.DataFrame:
    if isinstance(dtype, pd.CategoricalDtype):
        fits = bool((frame.isin(list(dtype.categories)) | frame.isna()).all(axis=None))
    elif dtype.kind in "biu":
        x, plain = frame.to_numpy(dtype=float), getattr(dtype, "numpy_dtype", dtype)
        seen = x[~np.isnan(x)]
        fits = (seen.astype(plain) == seen).all() and (seen.size == x.size or plain is not dtype)
    else:
        fits = False
    return frame.astype(dtype) if fits else frame
