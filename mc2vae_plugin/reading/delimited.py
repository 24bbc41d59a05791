"""Read CSV and TSV files as people save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from clevercsv import Detector

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.grid import CellGrid
from mc2vae_plugin.reading.numbers import decimal_mark
from mc2vae_plugin.reading.table import FrameTable
from mc2vae_plugin.reading.text import read_text

#: Cells that are packed and converted at a time, so that they stay in the processor's cache.
_BATCH = 1 << 15
#: The corner of the file that shows its separator: lines, and characters of each.
_SAMPLE = 20, 200
_COMMENTS = re.compile(r"(\s*^#.*\n)*\s*^#[ ]*", re.MULTILINE)
_GAPS = ["", "NA", "NaN", "N/A", "#N/A"]


def read_delimited(path: Path, ids: Sequence[object]) -> FrameTable:
    """Return the table in a text file. Ids stay text, so that leading zeros survive."""
    name = str(path)
    separator, rows, lines, filled = _split(_lines(read_text(path)), name)
    grid = CellGrid(lambda i: [cell.strip() for cell in rows[i].as_py()], filled, name)
    lengths = pc.list_value_length(rows).to_numpy()
    width = grid.width(lengths, lines)
    # An empty line is no row, except in a file of one column, where it is a gap.
    at = np.arange(len(rows))
    body = (lengths > 0) | ((width == 1) & (at < at[filled][-1]))
    body &= (at >= grid.start) & (at < grid.stop)
    decimal = decimal_mark(grid.glance()) or ("?" if separator == ";" else "")
    cells, text = _Cells(rows, body, ~filled, decimal), grid.id_columns(ids)
    # Columns that start with a word go alone, since one word fails a whole group.
    alone = [j for j in grid.word_columns() if j < width and j not in text]
    groups = [np.delete(np.arange(width), text + alone), *(np.array([j]) for j in alone)]
    parts = [*map(cells.text, text), *(part for group in groups for part in cells.typed(group))]
    table = grid.table(pd.concat(parts, axis=1).sort_index(axis=1), ~filled[body])
    table.decimal = decimal
    return table


def _lines(text: str) -> io.TextIOWrapper:
    """Blank the `#` lines at the top but the last, which may be the header."""
    if comments := _COMMENTS.match(text):
        text = "\n" * comments.group().count("\n") + "#" + text[comments.end() :]
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO is four times as large


def _split(file: io.TextIOWrapper, name: str) -> tuple[str, Any, Ints, Bools]:
    """Return the separator, the rows' cells, each row's line, and which rows hold anything."""
    head = islice(filter(str.strip, file), _SAMPLE[0])
    sample = "\n".join(line.rstrip("\n")[: _SAMPLE[1]] for line in head)
    dialect = Detector().detect(sample, delimiters=",;\t| ") if sample else None
    separator = (dialect and dialect.delimiter) or ","
    file.seek(0)
    # Arrow's own pool would keep every buffer that a growing batch has left behind.
    pack = partial(pa.array, type=pa.list_(pa.string()), memory_pool=pa.system_memory_pool())
    batches, batch, lines, filled = [], [], [], []
    for line, row in _rows(file, separator, name):
        batch.append(row)
        lines.append(line)
        filled.append(any(map(str.strip, row)))
        if len(batch) * len(row) > _BATCH:
            batches.append(pack(batch))
            batch = []
    return (
        separator,
        pa.chunked_array([*batches, pack(batch)]),
        np.array(lines),
        np.array(filled, bool),
    )


def _rows(file: Iterable[str], separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its first line, and refuse a quote that swallows other rows."""
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    line, width = 1, 0
    try:
        for row in reader:
            for cell in row if reader.line_num > line and width > 1 else ():
                # A remark of several lines has few separators, and swallowed rows have them all.
                breaks = cell.count("\n")
                if breaks and cell.count(separator) >= max(1, breaks / 2) * (width - 1):
                    raise csv.Error
            yield line, row
            line, width = reader.line_num + 1, max(width, len(row))
    except csv.Error as error:  # the reader's own is for a cell of over 131,072 characters
        raise InputError(
            f"A quote on line {line} of {name!r} opens a cell that swallows the rows below it. "
            'Remove the stray quote, or write it as """".'
        ) from error


class _Cells:
    """The cells of the rows of data. Arrow converts many columns of a batch in one call."""

    def __init__(self, rows: Any, body: Bools, blank: Bools, decimal: str) -> None:
        ends = np.cumsum([len(batch) for batch in rows.chunks])[:-1]
        parts = zip(rows.chunks, np.split(body, ends), np.split(blank, ends), strict=True)
        self._batches = [(x.values, x.offsets.to_numpy()[:-1][b], e[b]) for x, b, e in parts]
        self._length, self._decimal = int(body.sum()), decimal

    def _take(self, columns: Ints, gaps: list[str]) -> Iterator[Any]:
        for values, starts, blank in self._batches:
            positions = (starts[:, None] + columns).ravel()
            cells = values.take(pa.array(positions, mask=blank.repeat(len(columns))))
            cells = pc.ascii_rtrim_whitespace(cells)
            yield pc.if_else(pc.is_in(cells, pa.array(gaps)), None, cells)

    def _numbers(self, cells: Any, kind: Any) -> Any:
        if self._decimal in (",", "?"):
            # A point may part thousands here, so it is made to fail.
            cells = pc.replace_substring(cells, ".", "?")
            cells = pc.replace_substring(cells, ",", "." if self._decimal == "," else "?")
        numbers = cells.cast(kind).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if (np.abs(numbers) >= 2**53).any():
            raise pa.ArrowInvalid("a long id would lose its last digits")
        return numbers

    def text(self, column: int) -> pd.DataFrame:
        cells = pa.chunked_array(self._take(np.array([column]), [""]))
        return pd.DataFrame({column: cells.to_numpy()})

    def typed(self, columns: Ints) -> list[pd.DataFrame]:
        """Return columns as numbers, and as text those that `read_column` must look at."""
        for kind in (pa.float64(), pa.bool_()) if len(columns) == 1 else (pa.float64(),):
            with suppress(pa.ArrowInvalid):
                cells = np.concatenate([self._numbers(x, kind) for x in self._take(columns, _GAPS)])
                return [pd.DataFrame(cells.reshape(self._length, len(columns)), columns=columns)]
        if len(columns) == 1:
            return [self.text(int(columns[0]))]
        return [part for half in np.array_split(columns, 2) for part in self.typed(half)]
