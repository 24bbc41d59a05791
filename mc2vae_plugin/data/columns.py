"""A channel's columns as the user has them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.declarations import numeric_codes
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.cells import Categories, cell_text
from mc2vae_plugin.reading.table import Numbers

#: Marks a column of ids, dates or remarks, which no model can use.
FREE_TEXT = Categories(())


def describe_column(channel: str | None, label: Hashable) -> str:
    """Name a column at the start of a message. A covariate has no channel."""
    if channel is None:
        return f"Covariate {str(label)!r}"
    return f"Column {str(label)!r} of channel {channel!r}"


@dataclass(frozen=True)
class Columns:
    """Their labels, levels and missing codes."""

    #: None for the covariates.
    channel: str | None
    labels: Sequence[Hashable]
    #: False if the labels are mere positions.
    named: bool
    image_shape: tuple[int, ...] | None
    categories: dict[int, Categories]
    #: Declared and evident missing codes, as in `Declared.missing`.
    missing: dict[str, list[int] | None]

    def describe(self, j: int) -> str:
        """Name column j at the start of a message."""
        return describe_column(self.channel, self.labels[j])

    def text(self, j: int, cell: float) -> str:
        """Spell a cell of column j as the user would."""
        categories = self.categories.get(j)
        return cell_text(categories.levels[int(cell)] if categories else float(cell))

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

    def refuse_impossible(self, x: Numbers, counts: Sequence[int] = ()) -> None:
        """Raise if a cell is infinite, or negative in one of the columns of `counts`."""
        if (infinite := np.isinf(x)).any():
            raise InputError(
                f"{self.describe(np.argwhere(infinite)[0, 1])} holds an infinite value. Correct "
                "it, or replace it with NaN to mark a gap."
            )
        if len(counts) and (negative := np.fmin.reduce(x).take(counts) < 0).any():
            raise InputError(
                f"{self.describe(counts[negative.argmax()])} is read as counts but holds negative "
                "values. List them in missing=, or give it another type."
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
