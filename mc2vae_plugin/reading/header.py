"""Find the header among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from mc2vae_plugin.reading.cells import BLANKS, is_number
from mc2vae_plugin.reading.row_labels import is_id_name
from mc2vae_plugin.spelling import fold

#: Cells of a row that are looked at to tell names from numbers.
_GLANCE = 200


@dataclass(frozen=True)
class Header:
    """The column labels, if the file has any, and the first row of data."""

    labels: Sequence[str | tuple[str, str]] | None
    start: int


def find_header(rows: Sequence[Sequence[str]]) -> Header:
    """Return the header: the first row that spans the table, unless that row is data."""
    filled = [sum(map(bool, row)) for row in rows]
    # The upper quartile, since one row with a remark beside it does not widen the table.
    widths = sorted(count for count in filled if count)
    width = widths[3 * len(widths) // 4]
    at = next(i for i, row in enumerate(rows) if _spans(row, width, rows[i + 1 : i + 2]))
    if _is_data(rows[at], rows[at + 1 : at + 6]):
        start = next(i for i in range(at + 1) if _is_data(rows[i], rows[at + 1 : at + 6]))
        partial = [i for i in range(start) if 2 * filled[i] >= width]
        if not partial:
            return Header(None, start)
        at = partial[-1]
    return _read_header(list(rows[at]), rows[at + 1 : at + 6], at)


def _read_header(first: list[str], below: Sequence[Sequence[str]], at: int) -> Header:
    if len(below) < 3:
        return Header(first, at + 1)
    names = [cell for cell in first if cell]
    if len(set(names)) < len(names) and not _has_numbers(below[0]) and _has_numbers(below[2]):
        # pandas writes the name of the index on a row of its own, below two-level labels.
        index_row = sum(map(bool, below[1])) == 1 and bool(below[1][0])
        pairs = [(a, b) if b else a for a, b in zip(first, below[0], strict=False)]
        return Header([below[1][0], *pairs[1:]] if index_row else pairs, at + 2 + index_row)
    if _is_units(below[0], below[1]):
        return Header(first, at + 2)
    one_longer = all(len(row) == len(first) + 1 and row[0] and row[-1] for row in below)
    if one_longer and len(first) > 1 and len({row[0] for row in below}) == len(below):
        # R's write.table gives the row names no cell in the header.
        first.insert(0, "")
    return Header(first, at + 1)


def _is_units(row: Sequence[str], data: Sequence[str]) -> bool:
    above = [cell for cell, value in zip(row[:_GLANCE], data, strict=False) if is_number(value)]
    words = sum(fold(cell) not in BLANKS for cell in above)
    return words > 1 and 2 * words >= len(above) and not _has_numbers(row)


def _spans(row: Sequence[str], width: int, below: Sequence[Sequence[str]]) -> bool:
    filled = sum(map(bool, row))
    if filled > 0.8 * width:
        return True
    lacks_corner = filled == width - 1 and filled > 0 and (filled > 1 or not row[0])
    return lacks_corner and any(map(_has_numbers, below))


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(is_number, row[:_GLANCE]))


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    cells = [cell for cell in row[:_GLANCE] if cell]
    if is_id_name(cells[0] if cells else "") or 2 * sum(map(is_number, cells)) <= len(cells):
        return False
    # Positions, years and wavelengths are labels too: they rise along the row, as data does not.
    counting = cells in ([str(j + first) for j in range(len(cells))] for first in (0, 1))
    return not (counting or (len(cells) > 7 and _rises(row) and not any(map(_rises, below))))


def _rises(row: Sequence[str]) -> bool:
    numbers = [float(cell) for cell in row[:_GLANCE] if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
    return len(numbers) > 7 and all(a < b for a, b in pairwise(numbers))
