"""One channel's cells as numbers, with a row a subject, in the user's units."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.columns import FREE_TEXT, Columns, describe_column
from mc2vae_plugin.data.declarations import Declared
from mc2vae_plugin.data.grouping import Selection
from mc2vae_plugin.data.treatments.codes import Code
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CELLS, MAX_LEVELS, MAX_SITES, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import GAP_WORDS, Categories, cell_text, level_key, read_column
from mc2vae_plugin.reading.table import FrameTable, Numbers, Rows, Table
from mc2vae_plugin.spelling import fold

_GROUP_NAME = re.compile(
    r"(site|centre|center|hospital|batch|plate|scanner|cohort)([ _.]?(id|no|code|number))?"
)


@dataclass
class _Part:
    """The columns that one table contributes."""

    table: Table
    columns: Ints
    #: Each subject's row of the table, or -1; None if the table is in order.
    order: Ints | None
    #: Position in `columns` -> the whole column, for those that were read from text.
    parsed: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def _direct(self) -> Ints:
        return np.delete(np.arange(len(self.columns)), list(self.parsed))

    @cached_property
    def _loaded(self) -> Numbers:
        cells = self.table.length * len(self.columns)
        refuse_above(MAX_CELLS, cells, "cells to reorder", "Sort the files alike by id.")
        return self._read(slice(None))

    def dtypes(self) -> list[Any]:
        if isinstance(self.table, FrameTable):
            return self.table.frame.dtypes.iloc[self.columns].tolist()
        return [self._read(slice(1)).dtype] * len(self.columns)

    def take(self, rows: Rows) -> Numbers:
        if self.order is None:
            return self._read(rows)
        wanted = self.order[rows]
        held = wanted[wanted >= 0]
        numbers = np.full((len(wanted), len(self.columns)), np.nan)
        numbers[wanted >= 0] = self._loaded[held] if self.table.sequential else self._read(held)
        return numbers

    def stream(self, size: int, subjects: int) -> Iterator[Numbers]:
        steps = [slice(start, start + size) for start in range(0, subjects, size)]
        if self.order is not None or not len(self._direct):
            return map(self.take, steps)
        return map(self._merge, self.table.stream(self.columns[self._direct], size), steps)

    def _read(self, rows: Rows) -> Numbers:
        if not self.parsed:
            return self.table.numbers(self.columns, rows)
        if not len(self._direct):
            return np.array([self.parsed[k][rows] for k in sorted(self.parsed)]).T
        return self._merge(self.table.numbers(self.columns[self._direct], rows), rows)

    def _merge(self, direct: Numbers, rows: Rows) -> Numbers:
        if not self.parsed:
            return direct
        numbers = np.empty((len(direct), len(self.columns)), order="F")
        numbers[:, self._direct] = direct
        for k, column in self.parsed.items():
            numbers[:, k] = column[rows]
        return numbers


class Block:
    """A channel, or without a name the covariates. A category's cell is its level's position."""

    def __init__(self, name: str | None, subjects: int) -> None:
        self.name, self.subjects = name, subjects
        self.labels: list[Hashable] = []
        self.categories: dict[int, Categories] = {}
        #: The words that were read as gaps.
        self.codes: list[Code] = []
        self._parts: list[_Part] = []

    def add(
        self,
        table: Table,
        selection: Selection,
        order: Ints | None,
        declared: Declared,
        fitted: Mapping[int, Categories] | None = None,
    ) -> None:
        """Append columns. New data passes the categories that the model was `fitted` with."""
        part, offset = _Part(table, selection.columns, order), len(self.labels)
        self.labels += selection.labels
        self._parts.append(part)
        types = dict(declared.types)
        if fitted is None and self.name is None:
            coded = (j for j, c in enumerate(part.columns, offset) if _numbers_groups(table, c))
            types = dict.fromkeys(coded, "categorical") | types
        as_text = (np.flatnonzero(~table.numeric[part.columns]) + offset).tolist()
        as_category = (j for j, kind in types.items() if kind == "categorical")
        for j in sorted({*as_text, *as_category, *(fitted or ())}):
            if offset <= j < len(self.labels):
                cells = table.column(int(part.columns[j - offset])), table.decimal
                missing = declared.missing_in(j)
                if fitted is None:
                    column = self._learn(j, *cells, missing, types.get(j), selection.named)
                else:
                    column = self._match(j, *cells, missing, fitted.get(j))
                part.parsed[j - offset] = column

    def columns(self, declared: Declared) -> Columns:
        """Describe the columns. They are images if they are all of a stack of them."""
        table = self._parts[0].table
        shape = table.image_shape if self.name and len(self.labels) == len(table.labels) else None
        return Columns(
            self.name, self.labels, table.named, shape, self.categories, declared.missing
        )

    @property
    def dtypes(self) -> list[Any]:
        """The columns' types as they were given."""
        return [dtype for part in self._parts for dtype in part.dtypes()]

    def take(self, rows: Rows) -> Numbers:
        """Return the given subjects' cells."""
        return _side_by_side([part.take(rows) for part in self._parts])

    def stream(self, size: int) -> Iterator[Numbers]:
        """Yield every subject's cells, `size` subjects at a time."""
        streams = [part.stream(size, self.subjects) for part in self._parts]
        return map(_side_by_side, zip(*streams, strict=True))

    def _learn(
        self, j: int, values: Any, decimal: str, missing: set[str], kind: str | None, named: bool
    ) -> Floats:
        where = describe_column(self.name, self.labels[j])
        categorical = None if kind in (None, "binary", "ordinal") else kind == "categorical"
        # A category of its own adjusts rightly, whether "NA" is a gap or North America.
        keep = GAP_WORDS if self.name is None else ()
        cells, found = read_column(values, where, missing, decimal, categorical, keep)
        words = Counter(filter(None, map(cell_text, values[np.isnan(cells)].dropna())))
        self.codes += [Code(repr(word), j, count) for word, count in words.items()]
        if found is None:
            return cells
        most = MAX_SITES if self.name is None else MAX_LEVELS
        if len(found.levels) > min(most, max(10, len(values) // 2)):
            if named or kind or self.name is None:
                raise InputError(
                    f"{where} has {len(found.levels):,} levels ({listing(found.levels, 3)}), and "
                    f"the limit for a category is {most:,}, or half the subjects. Merge "
                    "levels, write it as numbers, name it in id=, or leave it out."
                )
            self.categories[j] = FREE_TEXT
            return np.full(len(cells), np.nan)
        if kind == "ordinal" and not found.ordered and len(found.levels) > 2:
            raise InputError(
                f"{where} is text, so the order of its levels is unknown. Code it as numbers or "
                "as an ordered pandas Categorical."
            )
        self.categories[j] = Categories(found.levels, found.ordered and kind != "categorical")
        return cells

    def _match(
        self, j: int, values: Any, decimal: str, missing: set[str], known: Categories | None
    ) -> Floats:
        where = describe_column(self.name, self.labels[j])
        keep = GAP_WORDS.intersection(map(fold, known.levels if known else ()))
        missing = missing | (GAP_WORDS - keep)
        cells, found = read_column(values, where, missing, decimal, bool(known), keep)
        if found is None or known is None:
            return cells
        self.categories[j] = found if known == FREE_TEXT else known
        if known == FREE_TEXT:
            return cells
        position = {level_key(level): k for k, level in enumerate(known.levels)}
        lookup = np.array([*(position.get(level_key(level), -1) for level in found.levels), np.nan])
        indices = np.nan_to_num(cells, nan=-1).astype(int)
        if unseen := [found.levels[k] for k in np.unique(indices) if lookup[k] < 0]:
            raise InputError(
                f"{where} has the level(s) {listing(unseen)}, but the model was fitted with "
                f"{listing(known.levels)}. Use those, or leave the cells empty."
            )
        return np.asarray(lookup[indices])


def _numbers_groups(table: Table, column: int) -> bool:
    """Say whether a covariate is a site or a batch by its name, and holds few whole numbers."""
    if not (table.numeric[column] and _GROUP_NAME.fullmatch(fold(table.labels[column]))):
        return False
    values = table.column(column).dropna().astype(float)
    few = 2 < values.nunique() <= min(MAX_SITES, len(values) // 2)
    return few and bool((values % 1 == 0).all())


def _side_by_side(parts: Sequence[Numbers]) -> Numbers:
    return parts[0] if len(parts) == 1 else np.hstack(parts)
