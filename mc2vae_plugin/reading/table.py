"""One table of input, whose cells are read on demand and never changed."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.limits import MAX_COLUMNS, MAX_SUBJECTS, refuse_above
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import is_single
from mc2vae_plugin.reading.row_labels import ROW_LABELS, is_id_name
from mc2vae_plugin.spelling import suggestion

Rows: TypeAlias = Ints | slice
#: Numbers of any type and memory order, perhaps a view of the caller's data.
Numbers: TypeAlias = NDArray[Any]

#: A table of up to this many cells may be copied, or loaded from its file, in one piece.
SMALL_CELLS = 25_000_000
#: The first rows of a column, from which its kind is told.
GLANCE = 20


class Table:
    """Columns with a row a subject: a DataFrame, a dense or sparse array, or a stack of images."""

    #: The columns that `index` was taken from, and whether it is (id, time).
    keys: tuple[int, ...] = ()
    timed = False
    #: What an AnnData knows of its rows.
    obs: pd.DataFrame | None = None
    #: The channel that this table is one of several parts of.
    channel: str | None = None
    #: True if reaching any row costs a pass over the whole table.
    sequential = False
    #: A file's decimal mark (see `parse_numbers`), its empty rows, and what was skipped in it.
    decimal = ""
    blank_rows: Sequence[int] = ()
    notes: tuple[str, ...] = ()

    def __init__(self, cells: Any, indexed: bool = True) -> None:
        self.length, width = int(cells.shape[0]), math.prod(cells.shape[1:])
        refuse_above(MAX_SUBJECTS, self.length, "rows", "Pass a random sample of the subjects.")
        refuse_above(MAX_COLUMNS, width, "columns", "Keep the most variable columns.")
        self.frame = frame = cells if isinstance(cells, pd.DataFrame) else None
        #: The subjects' labels, or None if rows can only be matched by position.
        self.index = frame.index if frame is not None and indexed else None
        #: False if the labels are mere positions.
        self.named = frame is not None and not is_default(frame.columns)
        self.sparse = frame is None and getattr(cells, "format", None) == "csr"
        self.image_shape = tuple(cells.shape[1:]) if len(cells.shape) > 2 else None
        self.labels: Sequence[Hashable] = range(width)
        self._cells, self.numeric = cells, np.broadcast_to(True, width)
        if frame is not None:
            # Beside two-level labels, pandas files a plain column under (name, "").
            self.labels = [x[0] if is_pair(x) and x[1] == "" else x for x in frame.columns.tolist()]
            self.numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()], bool)
            if frame.size <= SMALL_CELLS and self.numeric.all():
                self._cells = frame.to_numpy(float)

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        """Return some rows of numeric columns."""
        return pick(self._cells, columns, rows)

    def stream(self, columns: Ints, size: int) -> Iterator[Numbers]:
        """Yield all rows of numeric columns, `size` at a time."""
        for start in range(0, self.length, size):
            yield self.numbers(columns, slice(start, start + size))

    def column(self, position: int) -> "pd.Series[Any]":
        """Return one whole column, of any type."""
        if self.frame is not None:
            return self.frame.iloc[:, position]
        return pd.Series(self.numbers(np.array([position]), slice(None))[:, 0])

    def dtypes(self, columns: Ints) -> list[Any]:
        """Return the types of some columns."""
        if self.frame is not None:
            return self.frame.dtypes.iloc[columns].tolist()
        return [self.numbers(columns[self.numeric[columns]], slice(1)).dtype] * len(columns)

    @cached_property
    def names(self) -> Names:
        """Looks up columns by name."""
        return Names(self.labels)

    def lookup(self, name: object) -> "tuple[pd.Series[Any], tuple[int, ...]] | None":
        """Return a column, a level of the index or a column of `obs`, and the columns it takes."""
        if found := self.names.find(name):
            return pd.Series(self.column(found[0]), name=self.labels[found[0]]), (found[0],)
        levels = self.index.to_frame() if self.index is not None and any(self.index.names) else None
        for frame in (levels, self.obs):
            if frame is not None and (found := Names(list(frame)).find(name)):
                return frame.iloc[:, found[0]], ()
        return None

    def without(self, rows: Sequence[int], note: str) -> "Table":
        """Return a frame's table without some rows, and with a note that says so."""
        if self.frame is None or not rows:
            return self
        kept = np.delete(np.arange(self.length), rows)
        table = Table(self.frame.iloc[kept], self.index is not None)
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
        if not self.named:
            return {}
        # Ids are kept near either end. In a sequential file, each column costs a decoding.
        edge, outer = 10 if self.sequential else 100, np.arange(len(self.labels))
        outer = outer[(outer < edge) | (outer >= len(outer) - edge)]
        numeric, text = outer[self.numeric[outer]], outer[~self.numeric[outer]]
        heads = {j: self.column(j).dropna().iloc[:GLANCE].tolist() for j in text.tolist()}
        heads = {j: head for j, head in heads.items() if all(map(is_single, head))}
        if len(numeric):
            cells = self.numbers(numeric, slice(GLANCE)).T.astype(float)
            whole = ~(cells > np.floor(cells)).any(axis=1)
            heads |= zip(numeric[whole].tolist(), cells[whole].tolist(), strict=True)
        return dict(sorted(heads.items()))

    @cached_property
    def row_labels(self) -> set[int]:
        """The columns that, by their names, label the rows and measure nothing."""
        named = (j for j in self.label_columns if ROW_LABELS.fullmatch(str(self.labels[j])))
        return {j for j in named if is_id_name(self.labels[j]) or self.distinct(j)}

    def distinct(self, position: int, share: float = 1) -> bool:
        """Say whether one of the `label_columns` has this share of as many values as cells."""
        head = self.label_columns[position]
        if self.numeric[position] and len(set(head)) < share * len(head):
            return False  # so most columns need not be read whole
        values = self.column(position)
        return values.nunique() >= share * values.count() > 0


def nearest(name: object, tables: Mapping[str, Table]) -> str:
    """Return sentences that offer the tables' columns in place of a name that they lack."""
    return suggestion(name, (label for table in tables.values() for label in table.labels))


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
