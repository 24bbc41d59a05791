"""Find the table in the rows of a text file or a sheet."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.header import HEAD_COLUMNS, HEAD_ROWS, find_header
from mc2vae_plugin.reading.numbers import is_number
from mc2vae_plugin.reading.row_labels import is_id_name
from mc2vae_plugin.reading.summary_rows import TOTAL
from mc2vae_plugin.reading.table import GLANCE, FrameTable

#: Starts a remark, but no id, number or date.
_PROSE = re.compile(r"[^\W\d].*[ :]|[^\w\s+-](?!\d)|--")


class CellGrid:
    """Rows `start` to `stop` are the data: below the header, and above any remarks."""

    def __init__(self, row: Callable[[int], list[str]], filled: Bools, name: str) -> None:
        self._row, self._name = row, name
        at = np.flatnonzero(filled)
        if not len(at):
            raise InputError(f"{name!r} is empty. Pass a table with a row a subject.")
        head = [row(i) for i in at[:HEAD_ROWS]]
        header = find_header(head)
        self._labels, self._head = header.labels, head[header.start :]
        self.start = int(at[header.start - 1]) + 1 if header.start else 0
        end = len(at)
        while end > header.start and self._is_remark(row(at[end - 1])):
            end -= 1
        self.stop = int(at[end]) if end < len(at) else len(filled)
        self._data = at[header.start : end]
        self._notes = []
        if header.start > bool(self._labels):
            self._notes += [f"Read the first {self.start} rows of {name!r} as title and header."]
        if end < len(at):
            self._notes += [f"Skipped {len(at) - end} row(s) of remarks at the end of {name!r}."]

    def _is_remark(self, row: Sequence[str]) -> bool:
        """Tell a remark from a subject without data, and from a row that was cut off."""
        width = len(self._labels or self._head[0])
        first, *rest = filter(None, row)
        if width == 1 or 2 * len(rest) >= width or is_number(first):
            return False
        if rest and (not row[0] or any(_PROSE.match(above[0]) for above in self._head[:GLANCE])):
            return False
        return bool(_PROSE.match(first) or (len(row) < width and TOTAL.fullmatch(first)))

    def glance(self) -> Iterator[str]:
        """Yield the first cells of data."""
        return (cell for row in self._head for cell in row[:HEAD_COLUMNS])

    def word_columns(self) -> list[int]:
        """Return the columns whose first cell starts with a letter."""
        return [j for row in self._head[:1] for j, cell in enumerate(row) if cell[:1].isalpha()]

    def id_columns(self, ids: Sequence[object]) -> list[int]:
        """Return the columns that the user named as ids, or that are named as ids are."""
        named = {j for label in ids for j in Names(self._labels).find(label)}
        return [j for j, label in enumerate(self._labels) if j in named or is_id_name(label)]

    def width(self, lengths: Ints, lines: Ints) -> int:
        """Return the number of cells in each row of data, or refuse the first row that differs."""
        named = max((j + 1 for j, label in enumerate(self._labels) if label), default=0)
        usual = max(named, int(np.bincount(lengths[self._data], minlength=1).argmax()))
        spare = len(self._labels) or usual
        # Some programs end every row, but not the header, with a separator.
        over = [i for i in self._data if any(self._row(i)[spare:])][:1] if usual > spare else []
        for i in [*over, *self._data[lengths[self._data] != usual]][:1]:
            width = spare if over else usual
            remedy = "Put quotes around cells that contain the separator, such as decimal commas."
            if lengths[i] < width:
                cut = i == len(lengths) - 1
                remedy = "The file may be cut off." if cut else "Give it a cell for every column."
            raise InputError(
                f"Line {lines[i]} of {self._name!r} has {lengths[i]} cells, but the table has "
                f"{width} columns. {remedy}"
            )
        return max(1, min(usual, spare))

    def table(self, frame: pd.DataFrame, blank: Bools) -> FrameTable:
        """Label the data's columns, and drop those that have neither a label nor a value."""
        labels = [*self._labels, *[""] * frame.shape[1]][: frame.shape[1]]
        used = [j for j, x in enumerate(labels) if x or frame.iloc[:, j].notna().any()]
        frame = frame.iloc[:, used] if len(used) < len(labels) else frame
        named = pd.Index([labels[j] for j in used], tupleize_cols=False)
        frame.columns = named if self._labels else pd.RangeIndex(len(used))
        table = FrameTable(frame, indexed=False)
        table.blank_rows, table.notes = np.flatnonzero(blank).tolist(), tuple(self._notes)
        return table
