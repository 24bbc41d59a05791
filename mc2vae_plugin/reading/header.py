"""Find the header among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from mc2vae_plugin.reading.cells import is_word
from mc2vae_plugin.reading.numbers import is_number
from mc2vae_plugin.reading.row_labels import is_id_name

#: The corner of a file in which its header and its decimal mark are looked for.
HEAD_ROWS, HEAD_COLUMNS = 60, 200
#: The rows below a possible header that show what the data look like.
_BELOW = 5
_Row: TypeAlias = Sequence[str]


class Header(NamedTuple):
    """The column labels, if the file has any, and the first row of data."""

    labels: Sequence[str | tuple[str, str]]
    start: int


def find_header(rows: Sequence[_Row]) -> Header:
    """Return the header: the first row that spans the table, unless that row is data.

    None of the `rows` is empty.
    """
    filled = [sum(map(bool, row)) for row in rows]
    # The upper quartile, since one row with a remark beside it does not widen the table.
    width = sorted(filled)[3 * len(filled) // 4]
    at = next((i for i in range(len(rows)) if _spans(rows[i : i + 2], width)), 0)
    below = rows[at + 1 : at + 1 + _BELOW]
    if _is_data(rows[at], below):
        start = next(i for i in range(at + 1) if _is_data(rows[i], below))
        partial = [i for i in range(start) if 2 * filled[i] >= width and rows[i][0][:1] != "#"]
        if not partial:
            return Header([], start)
        at, below = partial[-1], rows[partial[-1] + 1 :][:_BELOW]
    first = list(rows[at])
    first[0] = first[0].removeprefix("#").strip() or first[0]
    labels, more = _read_header(first, below) if len(below) > 2 else (first, 0)
    return Header(labels, at + 1 + more)


def _read_header(first: list[str], below: Sequence[_Row]) -> Header:
    """Return the labels, and how many of the rows `below` the first belong to the header."""
    # Qualtrics follows the names with the questions, and those with its own keys.
    if any(cell.startswith('{"ImportId"') for cell in below[1]):
        return Header(first, 2)
    names = [cell for cell in first if cell]
    if len(set(names)) < len(names) and not _has_numbers(below[0]) and _has_numbers(below[2]):
        # pandas writes the name of the index on a row of its own, below two-level labels.
        index_row = sum(map(bool, below[1])) == 1 and bool(below[1][0])
        pairs = [(a, b) if b else a for a, b in zip(first, below[0], strict=False)]
        if index_row:
            return Header([below[1][0], *pairs[1:]], 2)
        return Header(pairs, 1 + _describing(below[1:]))
    one_longer = all(len(row) == len(first) + 1 and row[0] for row in below)
    if one_longer and len(first) > 1 and len({row[0] for row in below}) == len(below):
        # R's write.table gives the row names no cell in the header.
        return Header(["", *first] if any(row[-1] for row in below) else first, 0)
    return Header(first, _describing(below))


def _describing(rows: Sequence[_Row]) -> int:
    """Count the leading rows of units or questions: words, above the data's numbers."""
    data = next((row for row in rows if _has_numbers(row)), rows[0])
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
