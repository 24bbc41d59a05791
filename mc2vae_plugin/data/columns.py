"""A channel's columns as the user has them, and what the user declares about them."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import Categories, cell_text
from mc2vae_plugin.reading.table import Numbers, is_pair
from mc2vae_plugin.spelling import fold, suggestion

_TYPES = ("continuous", "ranked", "log", "binary", "ordinal", "censored", "categorical", "counts")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*(e[+-]?\d+)?|inf)")


@dataclass(frozen=True)
class Columns:
    """Their labels and, by position, their levels, missing codes and declared types."""

    #: None for the covariates.
    channel: str | None
    labels: Sequence[Hashable]
    #: False if the labels are mere positions.
    named: bool
    image_shape: tuple[int, ...] | None
    categories: dict[int, Categories] = field(default_factory=dict)
    #: A code's folded spelling -> the columns in which it means "missing", or None for all.
    missing: dict[str, list[int] | None] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    #: The columns whose value at one of a subject's visits holds at all of them.
    lasting: Sequence[int] = ()

    def describe(self, j: int) -> str:
        """Name column j at the start of a message."""
        where = f" of channel {self.channel!r}" if self.channel else ""
        return f"{'Column' if self.channel else 'Covariate'} {str(self.labels[j])!r}{where}"

    def text(self, j: int, cell: float) -> str:
        """Spell a cell of column j as the user would."""
        categories = self.categories.get(j)
        return cell_text(categories.levels[int(cell)] if categories else float(cell))

    def missing_in(self, j: int) -> set[str]:
        """Return the codes that apply to column j."""
        return {code for code, where in self.missing.items() if where is None or j in where}

    def with_codes(self, codes: Iterable[tuple[str, int]]) -> "Columns":
        """Return the columns with further missing codes, given as (code, column)."""
        added: dict[str, list[int]] = {}
        for code, j in ((fold(code), j) for code, j in codes):
            added.setdefault(code, [*(self.missing.get(code) or ())]).append(j)
        return replace(self, missing={**self.missing, **added})

    def without_codes(self, raw: Numbers) -> Numbers:
        """Return the cells with NaN for each numeric missing code; a copy if that changes any."""
        x = raw
        for code in filter(_NUMBER.fullmatch, self.missing):
            # In float32, a code such as -99.9 is not its float64 self.
            hits = raw == (raw.dtype.type(code) if raw.dtype.kind == "f" else float(code))
            hits[:, list(self.categories)] = False
            if (columns := self.missing[code]) is not None:
                hits[:, np.delete(np.arange(raw.shape[1]), columns)] = False
            x = np.where(hits, np.nan, x) if hits.any() else x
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


def second_levels(labels: Iterable[Hashable], channel: str | None) -> list[Hashable]:
    """Return labels without a first level that is the channel's name."""
    return [x[1] if is_pair(x) and str(x[0]) == channel else x for x in labels]


def declare(blocks: Mapping[str | None, Columns], missing: Any, column_types: Any) -> None:
    """Enter the options, whose keys are columns, patterns or channels, in new `Columns`."""
    if not isinstance(column_types, Mapping | None):
        raise InputError('column_types must map names to types, as in {"site": "categorical"}.')
    names = [(own, Names(own.labels)) for own in blocks.values()]

    def targets(key: Any, option: str) -> list[tuple[Columns, Sequence[int]]]:
        if own := blocks.get(str(key)):
            return [(own, range(len(own.labels)))]
        if found := [(own, js) for own, x in names if (js := x.find(key) or x.glob(key))]:
            return [*found]
        known = [*filter(None, blocks), *(x for own in blocks.values() for x in own.labels)]
        hint = suggestion(key, known)
        raise InputError(f"{option} names {key!r}, which is no channel or used column. {hint}")

    if isinstance(missing, Mapping):
        for key, codes in missing.items():
            for (own, columns), code in product(targets(key, "missing"), _codes(codes)):
                own.missing[code] = [*(own.missing.get(code) or []), *columns]
    else:
        for own, code in product(blocks.values(), _codes(missing)):
            own.missing[code] = None
    # A column's own entry overrides its channel's.
    for key, kind in sorted((column_types or {}).items(), key=lambda e: str(e[0]) not in blocks):
        if kind not in _TYPES:
            hint = suggestion(kind, _TYPES)
            raise InputError(f"column_types gives {key!r} the unknown type {kind!r}. {hint}")
        for own, columns in targets(key, "column_types"):
            own.types.update(dict.fromkeys(columns, str(kind)))


def _codes(codes: Any) -> list[str]:
    listed = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    if not all(isinstance(code, str | Real | None) for code in listed):
        raise InputError(f"missing must list numbers or words, as in [-99], not {codes!r:.80}.")
    return [fold(cell_text(code)) for code in listed if code is not None]  # None is a gap already
