"""One channel's cells as numbers, with a row a subject, in the user's units."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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
from mc2vae_plugin.reading.table import Numbers, Rows, Table
from mc2vae_plugin.spelling import fold

_GROUP_NAME = re.compile(
    r"(site|centre|center|hospital|batch|plate|scanner|cohort)([ _.]?(id|no|code|number))?"
)


@dataclass
class _Part:
    """Numeric columns that stay in their table until they are asked for."""

    table: Table
    columns: Ints
    #: Where the block has them.
    places: Ints
    #: Each subject's row of the table, or -1; None if the table is in order.
    order: Ints | None

    @cached_property
    def _loaded(self) -> Numbers:
        cells = self.table.length * len(self.columns)
        refuse_above(MAX_CELLS, cells, "cells to reorder", "Sort the files alike by id.")
        return self.table.numbers(self.columns, slice(None))

    def take(self, rows: Rows) -> Numbers:
        if self.order is None:
            return self.table.numbers(self.columns, rows)
        order = self.order[rows]
        held, numbers = order[order >= 0], np.full((len(order), len(self.columns)), np.nan)
        slow = self.table.sequential
        numbers[order >= 0] = self._loaded[held] if slow else self.table.numbers(self.columns, held)
        return numbers


class Block:
    """A channel, or without a name the covariates. A category's cell is its level's position."""

    def __init__(self, name: str | None, subjects: int) -> None:
        self.name, self.subjects = name, subjects
        self.labels: list[Hashable] = []
        self.categories: dict[int, Categories] = {}
        #: The words that were read as gaps.
        self.codes: list[Code] = []
        self._sources: list[tuple[Table, Ints]] = []
        self._parts: list[_Part] = []
        #: The columns of text and of categories, whole and in the subjects' order.
        self._parsed: dict[int, Floats] = {}

    def add(
        self,
        table: Table,
        selection: Selection,
        order: Ints | None,
        declared: Declared,
        fitted: Mapping[int, Categories] | None = None,
    ) -> None:
        """Append columns. New data passes the categories that the model was `fitted` with."""
        columns, types = selection.columns, dict(declared.types)
        places = len(self.labels) + np.arange(len(columns))
        self.labels += selection.labels
        self._sources.append((table, columns))
        if fitted is None and self.name is None:
            coded = (j for j, c in zip(places, columns, strict=True) if _numbers_groups(table, c))
            types = dict.fromkeys(map(int, coded), "categorical") | types
        categories = {j for j, kind in types.items() if kind == "categorical"}.union(fitted or ())
        parsed = ~table.numeric[columns]
        if categories:
            parsed |= np.isin(places, list(categories))
        for j, column in zip(places[parsed].tolist(), columns[parsed].tolist(), strict=True):
            given = (table.column(column), table.decimal, declared.missing_in(j))
            if fitted is None:
                cells = self._learn(j, *given, types.get(j), selection.named)
            else:
                cells = self._match(j, *given, fitted.get(j))
            self._parsed[j] = cells if order is None else np.append(cells, np.nan)[order]
        if not parsed.all():
            self._parts.append(_Part(table, columns[~parsed], places[~parsed], order))

    def columns(self, declared: Declared) -> Columns:
        """Describe the columns. They are images if they are all of a stack of them."""
        table, name = self._sources[0][0], self.name
        shape = table.image_shape if name and len(self.labels) == len(table.labels) else None
        return Columns(name, self.labels, table.named, shape, self.categories, declared.missing)

    @property
    def dtypes(self) -> list[Any]:
        """The columns' types as they were given."""
        return [dtype for table, columns in self._sources for dtype in table.dtypes(columns)]

    def take(self, rows: Rows) -> Numbers:
        """Return the given subjects' cells."""
        return self._merged(rows, [part.take(rows) for part in self._parts])

    def stream(self, size: int) -> Iterator[Numbers]:
        """Yield every subject's cells, `size` subjects at a time."""
        steps = [slice(start, start + size) for start in range(0, self.subjects, size)]
        streams = [
            part.table.stream(part.columns, size) if part.order is None else map(part.take, steps)
            for part in self._parts
        ]
        return (self._merged(rows, chunks) for rows, *chunks in zip(steps, *streams, strict=True))

    def _merged(self, rows: Rows, chunks: Sequence[Numbers]) -> Numbers:
        if not self._parsed:
            return chunks[0] if len(chunks) == 1 else np.hstack(chunks)
        parsed = np.array([cells[rows] for cells in self._parsed.values()]).T
        numbers = np.empty((len(parsed), len(self.labels)), order="F")
        numbers[:, list(self._parsed)] = parsed
        for part, chunk in zip(self._parts, chunks, strict=True):
            numbers[:, part.places] = chunk
        return numbers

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
            raise InputError(f"{where} is text. Code its order as numbers, or in a Categorical.")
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
