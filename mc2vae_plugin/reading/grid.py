"""Find the header and the data among the rows of a text file or a sheet."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import is_word
from mc2vae_plugin.reading.numbers import is_number
from mc2vae_plugin.reading.shapes import TOTAL
from mc2vae_plugin.reading.table import GLANCE, Table, is_id_name

#: The corner of a file in which its header and its decimal mark are looked for.
HEAD_ROWS, HEAD_COLUMNS = 60, 200
#: Starts a remark, but no id, number or date.
_PROSE = re.compile(r"[^\W\d].*[ :]|[^\w\s+-](?!\d)|--")
_Row: TypeAlias = Sequence[str]
#: The columns' labels, if the file has any, and the number of rows above the data.
_Header: TypeAlias = tuple[Sequence[str | tuple[str, str]], int]


class Grid:
    """Rows `start` to `stop` are the data: below the header, and above any remarks."""

    def __init__(self, row: Callable[[int], list[str]], filled: Bools, name: str) -> None:
        """Take a function that gives any row's cells as text, and which rows hold anything."""
        at = np.flatnonzero(filled)
        if not len(at):
            raise InputError(f"{name!r} is empty. Pass a table with a row a subject.")
        head = [row(i) for i in at[:HEAD_ROWS]]
        self.labels, above = _find_header(head)
        #: The first rows of data.
        self.head, end = head[above:], len(at)
        while end > above and self._is_remark(row(at[end - 1])):
            end -= 1
        self.start = int(at[above - 1]) + 1 if above else 0
        self.stop = int(at[end]) if end < len(at) else len(filled)
        self._notes = []
        if above > bool(self.labels):
            self._notes += [f"Read the first {self.start} rows of {name!r} as title and header."]
        if end < len(at):
            self._notes += [f"Skipped {len(at) - end} row(s) of remarks at the end of {name!r}."]

    def _is_remark(self, row: _Row) -> bool:
        """Tell a remark from a subject without data, and from a row that was cut off."""
        width = len(self.labels or self.head[0])
        first, *rest = filter(None, row)
        if width == 1 or 2 * len(rest) >= width or is_number(first):
            return False
        if rest and (not row[0] or any(_PROSE.match(above[0]) for above in self.head[:GLANCE])):
            return False
        return bool(_PROSE.match(first) or (len(row) < width and TOTAL.fullmatch(first)))

    def id_columns(self, ids: Sequence[object]) -> list[int]:
        """Return the columns that the user named as ids, or that are named as ids are."""
        named = {j for label in ids for j in Names(self.labels).find(label)}
        return [j for j, label in enumerate(self.labels) if j in named or is_id_name(label)]

    def table(self, frame: pd.DataFrame, blank: Bools, decimal: str) -> Table:
        """Label the data's columns, and drop those that have neither a label nor a value."""
        labels = [*self.labels, *[""] * frame.shape[1]][: frame.shape[1]]
        used = [j for j, x in enumerate(labels) if x or frame.iloc[:, j].notna().any()]
        frame = frame.iloc[:, used] if len(used) < len(labels) else frame
        named = pd.Index([labels[j] for j in used], tupleize_cols=False)
        frame.columns = named if self.labels else pd.RangeIndex(len(used))
        table = Table(frame)
        table.blank_rows = np.flatnonzero(blank).tolist()
        table.decimal, table.notes = decimal, tuple(self._notes)
        return table


def _find_header(rows: Sequence[_Row]) -> _Header:
    """The header is the first row that spans the table, unless that row is data."""
    filled = [sum(map(bool, row)) for row in rows]
    # The upper quartile, since one row with a remark beside it does not widen the table.
    width = sorted(filled)[3 * len(filled) // 4]
    at = next((i for i in range(len(rows)) if _spans(rows[i : i + 2], width)), 0)
    below = rows[at + 1 :][:5]  # enough to show what the data look like
    if _is_data(rows[at], below):
        start = next(i for i in range(at + 1) if _is_data(rows[i], below))
        partial = [i for i in range(start) if 2 * filled[i] >= width and rows[i][0][:1] != "#"]
        if not partial:
            return [], start
        at, below = partial[-1], rows[partial[-1] + 1 :][:5]
    first = [rows[at][0].removeprefix("#").strip() or rows[at][0], *rows[at][1:]]
    labels, more = _read_header(first, below) if len(below) > 2 else (first, 0)
    return labels, at + 1 + more


def _read_header(first: _Row, below: Sequence[_Row]) -> _Header:
    """Return the labels, and how many of the rows `below` the first belong to the header."""
    # Qualtrics follows the names with the questions, and those with its own keys.
    if any(cell.startswith('{"ImportId"') for cell in below[1]):
        return first, 2
    names = [cell for cell in first if cell]
    if len(set(names)) < len(names) and not _has_numbers(below[0]) and _has_numbers(below[2]):
        pairs = [(a, b) if b else a for a, b in zip(first, below[0], strict=False)]
        # pandas writes the name of the index on a row of its own, below two-level labels.
        if below[1][0] and not any(below[1][1:]):
            return [below[1][0], *pairs[1:]], 2
        return pairs, 1 + _describing(below[1:])
    one_longer = all(len(row) == len(first) + 1 and row[0] for row in below)
    if one_longer and len(first) > 1 and len({row[0] for row in below}) == len(below):
        # R's write.table gives the row names no cell in the header.
        return ["", *first] if any(row[-1] for row in below) else first, 0
    return first, _describing(below)


def _describing(rows: Sequence[_Row]) -> int:
    """Count the leading rows of units or questions: words, above the data's numbers."""
    data = next(filter(_has_numbers, rows), rows[0])
    numeric = [j for j, cell in enumerate(data[:HEAD_COLUMNS]) if is_number(cell)]
    for k, row in enumerate(rows):
        # A dash is a gap, or in a row without an id the lack of a unit.
        describes = bool if data[0] and not row[0] and not _has_numbers(row) else is_word
        if sum(describes(row[j]) for j in numeric if j < len(row)) < max(2, len(numeric) / 2):
            return k
    return 0


def _spans(rows: Sequence[_Row], width: int) -> bool:
    """Say whether the first of two rows is as wide as the table, and no comment."""
    row, filled = rows[0], sum(map(bool, rows[0]))
    above_numbers = any(map(_has_numbers, rows[1:]))
    if row[0].startswith("#") and not (above_numbers and len(row) == len(rows[1])):
        return False
    lacks_corner = filled == width - 1 and (filled > 1 or not row[0])
    return filled > 0.8 * width or (lacks_corner and above_numbers)


def _has_numbers(row: _Row) -> bool:
    return any(map(is_number, row[:HEAD_COLUMNS]))


def _is_data(row: _Row, below: Sequence[_Row]) -> bool:
    cells = [cell for cell in row[:HEAD_COLUMNS] if cell]
    if is_id_name(cells[0] if cells else "") or 2 * sum(map(is_number, cells)) <= len(cells):
        return False
    # Positions, years and wavelengths are labels too: they rise along the row, as data does not.
    counting = cells in ([str(j + first) for j in range(len(cells))] for first in (0, 1))
    return not (counting or (_rises(row) and not any(map(_rises, below))))


def _rises(row: _Row) -> bool:
    numbers = [float(x) for x in row[:HEAD_COLUMNS] if re.fullmatch(r"-?\d+(\.\d+)?", x)]
    return len(numbers) > 7 and all(a < b for a, b in pairwise(numbers))
