"""Read CSV and TSV files as people save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from clevercsv import Detector

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.grid import HEAD_COLUMNS, Grid
from mc2vae_plugin.reading.numbers import decimal_mark
from mc2vae_plugin.reading.table import GLANCE, Table

#: Cells that are packed and converted at a time, so that they stay in the processor's cache.
_BATCH = 1 << 15


def read_delimited(text: str, name: str, ids: Sequence[object]) -> Table:
    """Return the table in a text file. Ids stay text, so that leading zeros survive."""
    separator, rows, lines, filled = _split(_lines(text), name)
    grid = Grid(lambda i: [cell.strip() for cell in rows[i].as_py()], filled, name)
    lengths, at = pc.list_value_length(rows).to_numpy(), np.arange(len(rows))
    body = (at >= grid.start) & (at < grid.stop)
    width = _width(grid, rows, at[body & filled], lines, name)
    # An empty line is no row, except in a file of one column, where it is a gap.
    body &= (lengths > 0) | ((width == 1) & (at < at[filled][-1]))
    decimal = decimal_mark(cell for row in grid.head for cell in row[:HEAD_COLUMNS])
    decimal = decimal or ("?" if separator == ";" else "")
    cells, keys = _Cells(rows, body, ~filled, decimal), grid.id_columns(ids)
    # Columns that start with a word go alone, since one word fails a whole group.
    words = (j for row in grid.head[:1] for j, cell in enumerate(row[:width]) if cell[:1].isalpha())
    alone = [j for j in words if j not in keys]
    groups = [np.delete(np.arange(width), keys + alone), *(np.array([j]) for j in alone)]
    parts = [*map(cells.text, keys), *(part for group in groups for part in cells.typed(group))]
    return grid.table(pd.concat(parts, axis=1).sort_index(axis=1), ~filled[body], decimal)


def _lines(text: str) -> io.TextIOWrapper:
    """Return the lines, with the `#` lines at the top blank but the last, which may be a header."""
    if comments := re.match(r"(?m)(\s*^#.*\n)*\s*^#[ ]*", text):
        text = "\n" * comments.group().count("\n") + "#" + text[comments.end() :]
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO is four times as large


def _split(file: io.TextIOWrapper, name: str) -> tuple[str, Any, list[int], Bools]:
    """Return the separator, the rows' cells, each row's line, and which rows hold anything."""
    sample = "\n".join(line.rstrip("\n")[:200] for line in islice(filter(str.strip, file), GLANCE))
    dialect = Detector().detect(sample, delimiters=",;\t| ") if sample else None
    separator = (dialect and dialect.delimiter) or ","
    file.seek(0)
    # Arrow's own pool would keep every buffer that a growing batch has left behind.
    pack = partial(pa.array, type=pa.list_(pa.string()), memory_pool=pa.system_memory_pool())
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    batches, batch, lines, filled, width = [], [], [1], [], 0
    try:
        for row in reader:
            for cell in row if reader.line_num > lines[-1] and width > 1 else ():
                # A remark of several lines has few separators, and swallowed rows have them all.
                breaks = cell.count("\n")
                if breaks and cell.count(separator) >= max(1, breaks / 2) * (width - 1):
                    raise csv.Error
            width = max(width, len(row))
            lines.append(reader.line_num + 1)
            filled.append(any(map(str.strip, row)))
            batch.append(row)
            if len(batch) * len(row) > _BATCH:
                batches.append(pack(batch))
                batch = []
    except csv.Error as error:  # the reader's own is for a cell of over 131,072 characters
        raise InputError(
            f"A quote on line {lines[-1]} of {name!r} opens a cell that swallows the rows below "
            'it. Remove the stray quote, or write it as """".'
        ) from error
    return separator, pa.chunked_array([*batches, pack(batch)]), lines, np.array(filled, bool)


def _width(grid: Grid, rows: Any, data: Ints, lines: list[int], name: str) -> int:
    """Return the number of columns, or refuse the first of the `data` rows that does not fit."""
    lengths = pc.list_value_length(rows).to_numpy()
    named = max((j + 1 for j, label in enumerate(grid.labels) if label), default=0)
    usual = max(named, int(np.bincount(lengths[data], minlength=1).argmax()))
    width = min(usual, len(grid.labels) or usual)
    # Some programs end every row, but not the header, with a separator.
    over = (i for i in data if "".join(rows[i].as_py()[width:]).strip()) if usual > width else ()
    for columns, misfits in ((width, over), (usual, data[lengths[data] != usual])):
        for i in misfits:
            remedy = "Put quotes around cells that contain the separator, such as decimal commas."
            if lengths[i] < columns:
                remedy = "The file may be cut off. If not, give the row a cell for every column."
            raise InputError(
                f"Line {lines[i]} of {name!r} has {lengths[i]} cells, but the table has "
                f"{columns} columns. {remedy}"
            )
    return max(1, width)


class _Cells:
    """The cells of the rows of data. Arrow converts many columns of a batch in one call."""

    def __init__(self, rows: Any, body: Bools, blank: Bools, decimal: str) -> None:
        ends = np.cumsum([len(batch) for batch in rows.chunks])[:-1]
        parts = zip(rows.chunks, np.split(body, ends), np.split(blank, ends), strict=True)
        self._batches = [(x.values, x.offsets.to_numpy()[:-1][b], e[b]) for x, b, e in parts]
        self._length, self._decimal = int(body.sum()), decimal

    def _take(self, columns: Ints, gaps: list[str]) -> Iterator[Any]:
        for values, starts, blank in self._batches:
            at = pa.array((starts[:, None] + columns).ravel(), mask=blank.repeat(len(columns)))
            cells = pc.ascii_rtrim_whitespace(values.take(at))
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
        """Return columns as numbers, and as text those that `Cells` must look at."""
        for kind in (pa.float64(), pa.bool_()) if len(columns) == 1 else (pa.float64(),):
            with suppress(pa.ArrowInvalid):
                batches = self._take(columns, ["", "NA", "NaN", "N/A", "#N/A"])
                cells = np.concatenate([self._numbers(batch, kind) for batch in batches])
                return [pd.DataFrame(cells.reshape(self._length, len(columns)), columns=columns)]
        if len(columns) == 1:
            return [self.text(int(columns[0]))]
        return [part for half in np.array_split(columns, 2) for part in self.typed(half)]
