"""Parquet and NumPy files, which stay on disk if they are too large to load."""

import weakref
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.limits import MAX_SUBJECTS, refuse_above
from mc2vae_plugin.reading.table import SMALL_CELLS, Numbers, Rows, Table, pick

_WINDOW_BYTES = 64_000_000
#: Touching one cell can make this much of a file resident.
_PAGE_BYTES = 2**21


def read_npy(path: Path) -> Any:
    """Return the array in a .npy file, or a table that streams it."""
    mapped = np.lib.format.open_memmap(path, mode="r")
    large = mapped.size > SMALL_CELLS and mapped.dtype.kind in "biuf" and mapped.ndim <= 4
    return NpyTable(path) if large else np.load(path, allow_pickle=False)


def read_parquet(path: Path) -> Table:
    """Return the table in a Parquet file, with the index that pandas may have saved there."""
    # Not pandas.read_parquet, whose scanner takes gigabytes for 30,000 short columns.
    file = pq.ParquetFile(path, pre_buffer=False)
    keys = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    # A range is kept in the metadata alone, and is stale once rows have been appended.
    spans = [len(range(k["start"], k["stop"], k["step"])) for k in keys if isinstance(k, dict)]
    keys = keys if spans in ([], [file.metadata.num_rows]) else []
    if file.metadata.num_rows * file.metadata.num_columns > SMALL_CELLS:
        return ParquetTable(file, keys)
    frame = file.read(use_threads=False).to_pandas(use_threads=False)
    return Table(frame, frame.index if keys else None)


class NpyTable(Table):
    """A .npy file. Mapped pages count as resident memory, so each map is short-lived."""

    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__(array := self._map())
        self._window = max(1, _WINDOW_BYTES // array[0].nbytes)
        self._by_column = array.ndim == 2 and not array.flags.c_contiguous

    def _map(self) -> Numbers:
        array = np.asarray(np.load(self._path, mmap_mode="r"))
        return array[:, None] if array.ndim == 1 else array

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        span = range(self.length)[rows if isinstance(rows, slice) else slice(None)]
        if self._by_column:
            step = max(1, _WINDOW_BYTES // (8 * len(span) + _PAGE_BYTES))
            groups = np.split(columns, range(step, len(columns), step))
            return np.vstack([np.array(pick(self._map(), group, rows).T) for group in groups]).T
        if len(span) <= self._window:
            return pick(self._map(), columns, rows)
        rows = np.arange(span.start, span.stop) if isinstance(rows, slice) else rows
        numbers, windows = np.empty((len(rows), len(columns))), rows // self._window
        for window in np.unique(windows):
            numbers[windows == window] = pick(self._map(), columns, rows[windows == window])
        return numbers


class ParquetTable(Table):
    """A Parquet file, decoded one column of one row group at a time.

    Arrow holds over 2 MB of buffers for each column that is being decoded, however small the
    batch. So each column's current row group waits in an unnamed temporary file instead.
    """

    sequential = True

    def __init__(self, file: Any, keys: list[Any]) -> None:
        empty = file.schema_arrow.empty_table().to_pandas(ignore_metadata=True)
        index = file.read([], use_pandas_metadata=True).to_pandas().index if keys else None
        super().__init__(empty.drop(columns=[key for key in keys if isinstance(key, str)]), index)
        self._file, self.frame, self.length = file, None, file.metadata.num_rows
        refuse_above(MAX_SUBJECTS, self.length, "rows", "Pass a random sample of the subjects.")
        sizes = [file.metadata.row_group(g).num_rows for g in range(file.num_row_groups)]
        self._starts, self._tallest = np.cumsum([0, *sizes]), max(sizes)
        self._waiting: dict[int, int] = {}
        self._scratch = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._scratch.close)

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        """The `rows` must ascend. Only a batch, which is a slice, has a next one to wait for."""
        wanted = np.arange(*rows.indices(self.length)) if isinstance(rows, slice) else rows
        numbers, cuts = np.empty((len(columns), len(wanted))), wanted.searchsorted(self._starts)
        for group in np.flatnonzero(np.diff(cuts)).tolist():
            inside = slice(cuts[group], cuts[group + 1])
            at = wanted[inside] - self._starts[group]
            for j, part in zip(columns.tolist(), numbers[:, inside], strict=True):
                if not isinstance(rows, slice):
                    part[:] = self._decode(group, j)[at]
                    continue
                if self._waiting.get(j) != group:
                    self._scratch.seek(8 * j * self._tallest)
                    self._scratch.write(self._decode(group, j).data)
                    self._waiting[j] = group
                self._scratch.seek(8 * (j * self._tallest + int(at[0])))
                self._scratch.readinto(part.data)
        return numbers.T

    def _decode(self, group: int, position: int) -> Numbers:
        cells = self._file.read_row_group(group, [self.labels[position]], use_threads=False)
        return np.asarray(cells.column(0).to_numpy(), dtype=float)

    def column(self, position: int) -> "pd.Series[Any]":
        return pd.Series(self._file.read([self.labels[position]]).column(0).to_pandas())
