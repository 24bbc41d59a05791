"""One table of input, whose cells are read on demand and never changed."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.limits import MAX_CELLS, MAX_COLUMNS, MAX_SUBJECTS, refuse_above
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import is_single
from mc2vae_plugin.spelling import fold, suggestion

Rows: TypeAlias = Ints | slice
#: Numbers of any type and memory order, perhaps a view of the caller's data.
Numbers: TypeAlias = NDArray[Any]

#: A table of up to this many cells may be copied, or loaded from its file, in one piece.
SMALL_CELLS = 25_000_000
#: The first rows of a column, from which its kind is told.
GLANCE = 20

_UNIT = (
    r"subject|subj|patient|pat|pt|participant|person|sample|record|respondent|case|child|donor"
    r"|individual|animal|mouse|student|pupil|user"
)
_ID_NAME = (
    rf"(({_UNIT})[ _.-]?)?id|({_UNIT})[ _.-]?(no|nr|num|number|code)\.?"
    r"|subject|patient|participant|respondent|rid|eid|usubjid|seqn|mrn"
)
#: What pandas, R and spreadsheets call a column of row labels that was saved with the table.
_SAVED_INDEX = r"|#|unnamed: \d+|index|__index_level_\d+__|\.\.\.1"
#: These name the subjects only if no value repeats: `scan_id` does, and `site_id` does not.
_MAYBE_ID = (
    r".+[ _.-]id|(?-i:.*[a-z]I[Dd])|[psi]id|nr|sample|(study|serial)[ _.-]?(id|no|nr|number)"
)
#: Fully matches the label of any such column.
ROW_LABELS = re.compile(rf"(?i)\s*({_ID_NAME}|{_MAYBE_ID}|{_SAVED_INDEX})\s*")


class Table:
    """Columns with a row a subject: a DataFrame, a dense or sparse array, or a stack of images."""

    #: Whether `index` is (id, time).
    timed = False
    #: What an AnnData knows of its rows.
    obs: pd.DataFrame | None = None
    #: The channel that this table is one of several parts of.
    channel: str | None = None
    #: True if rows can be reached cheaply only in their own order.
    sequential = False
    #: A file's decimal mark (see `parse_numbers`), its empty rows, and what was skipped in it.
    decimal = ""
    blank_rows: Sequence[int] = ()
    notes: tuple[str, ...] = ()

    def __init__(self, cells: Any, index: pd.Index | None = None) -> None:
        self.length, width = int(cells.shape[0]), math.prod(cells.shape[1:])
        refuse_above(MAX_SUBJECTS, self.length, "rows", "Pass a random sample of the subjects.")
        refuse_above(MAX_COLUMNS, width, "columns", "Keep the most variable columns.")
        #: The rows' labels as they came, and as they are joined on. None leaves only positions.
        self.given_index = self.index = index
        #: The columns that no channel may take, with what uses each.
        self.taken: dict[int, str] = {}
        self.frame = frame = cells if isinstance(cells, pd.DataFrame) else None
        #: False if the labels are mere positions.
        self.named = frame is not None and not is_default(frame.columns)
        self.sparse = frame is None and getattr(cells, "format", None) == "csr"
        self.image_shape = tuple(cells.shape[1:]) if len(cells.shape) > 2 else None
        self.labels: Sequence[Hashable] = range(width) if frame is None else frame.columns.tolist()
        self.dtypes: list[Any] = [cells.dtype] * width if frame is None else frame.dtypes.tolist()
        self._cells, self.numeric = cells, np.array([x.kind in "biuf" for x in self.dtypes], bool)
        if frame is not None and frame.columns.nlevels > 1:  # a plain column is under (name, "")
            self.labels = [x[0] if is_pair(x) and x[1] == "" else x for x in self.labels]
        if frame is not None and frame.size <= SMALL_CELLS and self.numeric.all():
            self._cells = frame.to_numpy(float)

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        """Return some rows of numeric columns."""
        return pick(self._cells, columns, rows)

    def column(self, position: int) -> "pd.Series[Any]":
        """Return one whole column, of any type."""
        if self.frame is not None:
            return self.frame.iloc[:, position]
        return pd.Series(self.numbers(np.array([position]), slice(None))[:, 0])

    def in_memory(self, columns: Ints) -> "tuple[Table, Ints]":
        """Return a table with some numeric columns, whose rows are cheap to reach, and those."""
        if not self.sequential:
            return self, columns
        cells = self.length * len(columns)
        refuse_above(MAX_CELLS, cells, "cells to reorder", "Sort the files alike by id.")
        return Table(self.numbers(columns, np.arange(self.length))), np.arange(len(columns))

    @cached_property
    def names(self) -> Names:
        """Looks up columns by name."""
        return Names(self.labels)

    def lookup(self, name: object) -> "pd.Series[Any] | None":
        """Return a column, a level of the index or a column of `obs`."""
        if found := self.names.find(name):
            return pd.Series(self.column(found[0]).array, name=self.labels[found[0]])
        index = self.given_index
        levels = index.to_frame() if index is not None and any(index.names) else None
        for frame in (levels, self.obs):
            if frame is not None and (found := Names(list(frame)).find(name)):
                return frame.iloc[:, found[0]].reset_index(drop=True)
        return None

    def without(self, rows: Sequence[int], note: str) -> "Table":
        """Return a frame's table without some rows, and with a note that says so."""
        if self.frame is None or not rows:
            return self
        kept = np.delete(np.arange(self.length), rows)
        table = Table(self.frame.iloc[kept], None if self.index is None else self.index[kept])
        table.blank_rows = np.flatnonzero(np.isin(kept, self.blank_rows)).tolist()
        table.decimal, table.channel, table.notes = self.decimal, self.channel, (*self.notes, note)
        return table

    @property
    def labelled(self) -> bool:
        """Whether the index says more than the rows' positions."""
        return self.index is not None and not is_default(self.index)

    @property
    def has_ids(self) -> bool:
        """Whether the index holds real ids, as opposed to row numbers in some order."""
        index = self.index
        return index is not None and (index.name is not None or index.dtype.kind not in "iu")

    @cached_property
    def label_columns(self) -> dict[int, list[Any]]:
        """The first cells of the columns that could label rows: words or whole numbers."""
        # Ids are kept near either end. In a sequential file, each column costs a decoding.
        edge, outer = 10 if self.sequential else 100, np.arange(len(self.labels) * self.named)
        outer = outer[(outer < edge) | (outer >= len(outer) - edge)]
        numeric, text = outer[self.numeric[outer]], outer[~self.numeric[outer]]
        heads = {j: self.column(j).dropna().iloc[:GLANCE].tolist() for j in text.tolist()}
        heads = {j: head for j, head in heads.items() if all(map(is_single, head))}
        if len(numeric) and self.length:
            cells = self.numbers(numeric, slice(GLANCE)).T.astype(float)
            whole = ~(cells > np.floor(cells)).any(axis=1)
            heads |= zip(numeric[whole].tolist(), cells[whole].tolist(), strict=True)
        return dict(sorted(heads.items()))

    @cached_property
    def row_labels(self) -> list[int]:
        """The columns that, by their names, label the rows and measure nothing."""
        named = (j for j in self.label_columns if ROW_LABELS.fullmatch(str(self.labels[j])))
        return [j for j in named if is_id_name(self.labels[j]) or self.distinct(j)]

    def distinct(self, position: int, share: float = 1) -> bool:
        """Say whether one of the `label_columns` has this share of as many values as cells."""
        head = self.label_columns[position]
        if self.numeric[position] and len(set(head)) < share * len(head):
            return False  # so most columns need not be read whole
        values = self.column(position)
        return values.nunique() >= share * values.count() > 0

    @property
    def free(self) -> Ints:
        """The columns that are neither taken nor labels for the rows."""
        return np.delete(np.arange(len(self.labels)), [*self.row_labels, *self.taken])


def nearest(name: object, tables: Iterable[Table]) -> str:
    """Return sentences that offer the tables' columns in place of a name that they lack."""
    return suggestion(name, (label for table in tables for label in table.labels))


def is_id_name(label: object) -> bool:
    """Say whether a label is a usual name for the subjects' ids."""
    return bool(re.fullmatch(_ID_NAME, fold(label)))


def is_saved_index(label: object) -> bool:
    """Say whether a label is what a table's own row labels get when it is saved."""
    return bool(re.fullmatch(_SAVED_INDEX, fold(label)))


def is_pair(label: Hashable) -> TypeGuard[tuple[Hashable, Hashable]]:
    """Say whether a label has two levels: (channel, column)."""
    return isinstance(label, tuple) and len(label) == 2


def is_default(index: pd.Index) -> bool:
    """Say whether an index is the 0, 1, 2, ... that pandas gives when nobody labels anything."""
    counting = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    return counting and index.name is None


def pick(cells: Any, columns: Ints, rows: Rows) -> Numbers:
    """Return rows and columns of a frame or an array, as a view where that is possible."""
    adjacent = len(columns) and (columns[1:] - columns[:-1] == 1).all()
    across = slice(int(columns[0]), int(columns[-1]) + 1) if adjacent else columns
    if isinstance(cells, pd.DataFrame):
        if isinstance(rows, slice):  # a slice comes first, as it copies nothing
            return cells.iloc[rows].iloc[:, across].to_numpy(float)
        return cells.iloc[:, across].iloc[rows].to_numpy(float)
    if not isinstance(cells, np.ndarray):
        order: Rows = slice(None)
        if not isinstance(rows, slice):  # an array on disk gives each row once, and in order
            rows, order = np.unique(rows, return_inverse=True)
        part = cells[rows][:, across]
        return np.asarray(part if isinstance(part, np.ndarray) else part.toarray())[order]
    if cells.ndim > 2:
        return np.asarray(cells[rows].reshape(-1, math.prod(cells.shape[1:]))[:, across])
    sliced = adjacent or isinstance(rows, slice)
    return np.asarray(cells[rows, across] if sliced else cells[np.ix_(np.asarray(rows), columns)])
