"""One channel's cells as numbers, with a row a subject, in the user's units."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.lasting import carried, lasting_columns
from mc2vae_plugin.data.tables import Selection, Tables
from mc2vae_plugin.data.treatments.codes import Code
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_LEVELS, MAX_SITES
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import FREE_TEXT, Categories, Cells, unanswered
from mc2vae_plugin.reading.table import Numbers, Rows, Table

#: A wider channel is a measurement, and not a fact about the subject that is entered once.
_MOST_LASTING = 100


class Block:
    """A channel, or the covariates. A category's cell is its level's position."""

    def __init__(
        self, tables: Tables, selection: Selection, columns: Columns, chosen: bool | None = None
    ) -> None:
        """New data has the fitted `columns`, which are gaps if nothing is selected.

        Else categories are learnt, and free text is refused if the user has `chosen` it by name.
        """
        self.tables, self.selection = tables, selection
        #: Numbers stay in their tables: (table, its columns, the subjects' rows, places here).
        self._parts: list[tuple[Table, Ints, Ints | None, Ints]] = []
        coded, start, texts = np.zeros(len(columns.labels), bool), 0, {}
        coded[[j for j, kind in columns.types.items() if kind == "categorical"]] = True
        coded[list(columns.categories)] = True
        for name, run in selection:
            table, order, places = tables[name], tables.rows.get(name), start + np.arange(len(run))
            plain, start = table.numeric[run] & ~coded[places], start + len(run)
            for j, column in zip(places[~plain].tolist(), run[~plain].tolist(), strict=True):
                texts[j] = Cells(table.column(column), columns.describe(j)), table.decimal, order
            if plain.any():
                table, run = (table, run[plain]) if order is None else table.in_memory(run[plain])
                self._parts.append((table, run, order, places[plain]))
        if texts and chosen is not None:
            columns = _with_categories(columns, {j: x[0] for j, x in texts.items()}, chosen)
        #: `codes` are the words that were read as gaps.
        self.columns, self.codes, self._parsed = columns, list[Code](), dict[int, Floats]()
        for j, (cells, decimal, order) in texts.items():
            if (categories := columns.categories.get(j)) != FREE_TEXT:
                numbers, gaps = cells.read(columns.missing_in(j), decimal, categories)
                self._parsed[j] = numbers if order is None else np.append(numbers, np.nan)[order]
                self.codes += [Code(repr(word), j, count) for word, count in gaps.items()]
        if any(table.timed for table in tables.values()):
            self._carry(learn=chosen is not None)

    @property
    def dtypes(self) -> list[Any]:
        """The columns' types as they were given."""
        return [self.tables[name].dtypes[j] for name, run in self.selection for j in run.tolist()]

    def take(self, rows: Rows) -> Numbers:
        """Return the given subjects' cells."""
        width = len(self.columns.labels)
        for table, run, order, _ in self._parts[:1]:
            if order is None and len(run) == width and not self._parsed:
                return table.numbers(run, rows)
        cells = np.full((len(self.tables.index[rows]), width), np.nan, order="F")
        for table, run, order, places in self._parts:
            if order is None:
                cells[:, places] = table.numbers(run, rows)
            else:
                held = order[rows] >= 0
                cells[np.ix_(held, places)] = table.numbers(run, order[rows][held])
        for j, numbers in self._parsed.items():
            cells[:, j] = numbers[rows]
        return cells

    def _carry(self, learn: bool) -> None:
        """Fill the lasting columns in at every visit."""
        own, visits = self.columns, self.tables.index
        learn = learn and (not own.channel or len(own.labels) <= _MOST_LASTING)
        if learn or own.lasting:
            cells = np.asarray(own.without_codes(self.take(slice(None))), float)
            found = lasting_columns(cells, visits, bool(own.channel)) if learn else [*own.lasting]
            self.columns = replace(own, lasting=found)
            self._parsed |= dict(zip(found, carried(cells[:, found], visits).T, strict=True))


def _with_categories(columns: Columns, texts: dict[int, Cells], chosen: bool) -> Columns:
    """Learn the levels of the columns that are not numbers."""
    learnt = {j: _categories(columns, j, cells, chosen) for j, cells in texts.items()}
    found = {j: categories for j, categories in learnt.items() if categories}
    uses, gaps = Counter(level for own in found.values() for level in own.levels), []
    for j in sorted(found.keys() - columns.types.keys()) if columns.channel else ():
        levels, ordered = found[j].levels, found[j].ordered
        # A label such as "Refused" is a gap if it ends an ordered scale, or recurs among columns.
        refusals = unanswered([level for level in levels if isinstance(level, str)])
        if refusals and len(real := [k for k, x in enumerate(levels) if x not in refusals]) > 1:
            ends = levels[: real[0]] + levels[real[-1] + 1 :]
            lost = ends if ordered else [x for x in levels if x in refusals and uses[x] > 1]
            found[j] = Categories(tuple(x for x in levels if x not in lost), ordered)
            gaps += [(level, j) for level in lost]
    return replace(columns, categories=found).with_codes(gaps)


def _categories(columns: Columns, j: int, cells: Cells, chosen: bool) -> Categories | None:
    kind, covariate = columns.types.get(j), not columns.channel
    if kind not in (None, "binary", "ordinal", "categorical"):
        return None
    if not (found := cells.categories(columns.missing_in(j), kind == "categorical", covariate)):
        return None
    most = MAX_SITES if covariate else MAX_LEVELS
    if len(found.levels) > min(most, max(10, cells.length // 2)):
        if not (chosen or kind or covariate):
            return FREE_TEXT
        raise InputError(
            f"{cells.where} has {len(found.levels):,} levels ({listing(found.levels, 3)}), and the "
            f"limit for a category is {most:,}, or half the subjects. Merge levels, write it as "
            "numbers, name it in id=, or leave it out."
        )
    if kind == "ordinal" and not found.ordered and len(found.levels) > 2:
        raise InputError(f"{cells.where} is text. Code its order as numbers, or in a Categorical.")
    return Categories(found.levels, found.ordered and kind != "categorical")
