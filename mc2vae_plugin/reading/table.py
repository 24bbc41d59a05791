"""One table of input, whose cells are read on demand and never changed."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.limits import MAX_COLUMNS, MAX_SUBJECTS, refuse_above
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import is_single
from mc2vae_plugin.reading.row_labels import ROW_LABELS, is_id_name

Rows: TypeAlias = Ints | slice
#: Numbers of any type and memory order, perhaps a view of the caller's data.
Numbers: TypeAlias = NDArray[Any]

#: A table of up to this many cells may be copied, or loaded from its file, in one piece.
SMALL_CELLS = 25_000_000
#: The first rows of a column, from which its kind is told.
GLANCE = 20
#: Ids are looked for among this many columns at each end of a table.
_EDGE = 100


class Table(ABC):
    """Labelled columns, with a row a subject."""

    #: The subjects' labels, or None if rows can only be matched by position.
    index: pd.Index | None = None
    #: The columns that `index` was taken from.
    keys: tuple[int, ...] = ()
    #: True if `index` is (id, time).
    timed = False
    #: What an AnnData knows of its rows.
    obs: pd.DataFrame | None = None
    #: The channel that this table is one of several parts of.
    channel: str | None = None
    #: False if the labels are mere positions.
    named = True
    image_shape: tuple[int, ...] | None = None
    #: The decimal mark that the table's file uses; see `numbers.decimal_mark`.
    decimal = ""
    #: True if reaching any row costs a pass over the whole table.
    sequential = False
    sparse = False
    #: Rows of a file that hold nothing.
    blank_rows: Sequence[int] = ()
    notes: tuple[str, ...] = ()

    def __init__(self, labels: Sequence[Hashable], length: int, numeric: Bools) -> None:
        refuse_above(MAX_SUBJECTS, length, "rows", "Pass a random sample of the subjects.")
        refuse_above(MAX_COLUMNS, len(labels), "columns", "Keep the most variable columns.")
        self.labels, self.length, self.numeric = labels, length, numeric

    @cached_property
    def names(self) -> Names:
        """Looks up columns by name."""
        return Names(self.labels)

    @property
    def labelled(self) -> bool:
        """Whether the index says more than the rows' positions."""
        return self.index is not None and not is_default(self.index)

    @property
    def has_ids(self) -> bool:
        """Whether the index holds real ids, as opposed to row numbers in some order."""
        index = self.index
        return index is not None and (index.name is not None or index.dtype.kind not in "iu")

    def lookup(self, name: object) -> "tuple[pd.Series[Any], tuple[int, ...]] | None":
        """Return a column, a level of the index or a column of `obs`, and the columns it takes."""
        if found := self.names.find(name):
            return pd.Series(self.column(found[0]), name=self.labels[found[0]]), (found[0],)
        levels = self.index.to_frame() if self.index is not None and any(self.index.names) else None
        for frame in (levels, self.obs):
            if frame is not None and (found := Names(list(frame)).find(name)):
                return frame.iloc[:, found[0]], ()
        return None

    def bookkeeping(self) -> set[int]:
        """Return the columns that label the rows and measure nothing."""
        return self._row_labels.union(self.keys)

    @cached_property
    def outer_columns(self) -> Sequence[int]:
        """The named columns near either end, which is where ids are kept."""
        positions = range(len(self.labels) if self.named else 0)
        edge = _EDGE // 10 if self.sequential else _EDGE  # each then costs a row group's decoding
        return positions if len(positions) <= 2 * edge else [*range(edge), *positions[-edge:]]

    @cached_property
    def label_columns(self) -> dict[int, list[Any]]:
        """The first cells of each outer column that holds words or whole numbers."""
        outer = np.array(self.outer_columns, dtype=np.intp)
        numeric, text = outer[self.numeric[outer]], outer[~self.numeric[outer]]
        heads = {j: self.column(j).dropna().iloc[:GLANCE].tolist() for j in text.tolist()}
        heads = {j: head for j, head in heads.items() if all(map(is_single, head))}
        if len(numeric):
            cells = self.numbers(numeric, slice(GLANCE)).T.astype(float)
            whole = ~(cells > np.floor(cells)).any(axis=1)
            heads |= zip(numeric[whole].tolist(), cells[whole].tolist(), strict=True)
        return dict(sorted(heads.items()))

    @cached_property
    def named_as_labels(self) -> list[int]:
        """Those of the `label_columns` that are named as ids or row labels are."""
        return [j for j in self.label_columns if ROW_LABELS.fullmatch(str(self.labels[j]))]

    @cached_property
    def _row_labels(self) -> set[int]:
        return {j for j in self.named_as_labels if is_id_name(self.labels[j]) or self.distinct(j)}

    def distinct(self, position: int, share: float = 1) -> bool:
        """Say whether one of the `label_columns` has this share of as many values as cells."""
        head = self.label_columns[position]
        if self.numeric[position] and len(set(head)) < share * len(head):
            return False  # so most columns need not be read whole
        values = self.column(position)
        return values.nunique() >= share * values.count() > 0

    @abstractmethod
    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        """Return some rows of numeric columns."""

    def stream(self, columns: Ints, size: int) -> Iterator[Numbers]:
        """Yield all rows of numeric columns, `size` at a time."""
        for start in range(0, self.length, size):
            yield self.numbers(columns, slice(start, start + size))

    def column(self, position: int) -> "pd.Series[Any]":
        """Return one whole column, of any type."""
        return pd.Series(self.numbers(np.array([position]), slice(None))[:, 0])


class ArrayTable(Table):
    """A dense or sparse (n, p) array of numbers, or a stack of images."""

    def __init__(self, array: Any) -> None:
        width = int(np.prod(array.shape[1:]))
        super().__init__(range(width), array.shape[0], np.broadcast_to(True, width))
        self.named, self.sparse = False, getattr(array, "format", None) == "csr"
        self.image_shape = tuple(array.shape[1:]) if len(array.shape) > 2 else None
        self._array = array

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        return pick(self._array, columns, rows)


class FrameTable(Table):
    """A DataFrame."""

    def __init__(self, frame: pd.DataFrame, indexed: bool = True) -> None:
        dtypes = frame.dtypes.tolist()
        numeric = np.array([dtype.kind in "biuf" for dtype in dtypes], dtype=bool)
        labels: list[Any] = frame.columns.tolist()
        if frame.columns.nlevels == 2:
            # Beside two-level labels, pandas files a plain column under (name, "").
            labels = [label[0] if label[1] == "" else label for label in labels]
        super().__init__(labels, len(frame), numeric)
        self.frame = frame
        self.index = frame.index if indexed else None
        self.named = not is_default(frame.columns)
        self._nullable = not all(isinstance(dtype, np.dtype) for dtype in set(dtypes))

    def without(self, rows: Sequence[int], note: str) -> "FrameTable":
        """Return the table without some rows, and a note that says so."""
        kept = np.delete(np.arange(self.length), rows)
        table = FrameTable(self.frame.iloc[kept], self.index is not None)
        table.blank_rows = np.flatnonzero(np.isin(kept, self.blank_rows)).tolist()
        table.decimal, table.channel, table.notes = self.decimal, self.channel, (*self.notes, note)
        return table

    @cached_property
    def _whole(self) -> Numbers | None:
        small = self.frame.size <= SMALL_CELLS and self.numeric.all()
        return self._floats(self.frame) if small else None

    def _floats(self, frame: pd.DataFrame) -> Numbers:
        return frame.to_numpy(float, na_value=np.nan) if self._nullable else frame.to_numpy(float)

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        if self._whole is not None:
            return pick(self._whole, columns, rows)
        if isinstance(rows, slice):  # a slice comes first, as it copies nothing
            return self._floats(self.frame.iloc[rows].iloc[:, _as_slice(columns)])
        return self._floats(self.frame.iloc[:, _as_slice(columns)].iloc[rows])

    def column(self, position: int) -> "pd.Series[Any]":
        return self.frame.iloc[:, position]


def is_default(index: pd.Index) -> bool:
    """Say whether an index is the 0, 1, 2, ... that pandas gives when nobody labels anything."""
    counting = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    return counting and index.name is None


def pick(array: Any, columns: Ints, rows: Rows) -> Numbers:
    """Return rows and columns of a dense or sparse array, as a view where that is possible."""
    across = _as_slice(columns)
    if not isinstance(array, np.ndarray):
        # An array on disk gives each row once, and in order.
        wanted, order = (
            (rows, slice(None)) if isinstance(rows, slice) else np.unique(rows, return_inverse=True)
        )
        part = array[wanted][:, across]
        return np.asarray(part if isinstance(part, np.ndarray) else part.toarray())[order]
    if array.ndim != 2:
        part = array[rows]
        return np.asarray(part.reshape(len(part), int(np.prod(array.shape[1:])))[:, across])
    if isinstance(rows, slice) or isinstance(across, slice):
        return np.asarray(array[rows, across])
    return np.asarray(array[np.ix_(rows, across)])


def _as_slice(columns: Ints) -> Rows:
    if len(columns) and (columns[1:] - columns[:-1] == 1).all():
        return slice(int(columns[0]), int(columns[-1]) + 1)
    return columns
