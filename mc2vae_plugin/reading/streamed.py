"""Parquet and NumPy files, which stay on disk if they are too large to load."""

import tempfile
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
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
    with pq.ParquetFile(path, pre_buffer=False) as file:
        keys = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        # A range is kept in the metadata alone, and is stale once rows have been appended.
        spans = [len(range(k["start"], k["stop"], k["step"])) for k in keys if isinstance(k, dict)]
        keys = keys if spans in ([], [file.metadata.num_rows]) else []
        if file.metadata.num_rows * file.metadata.num_columns > SMALL_CELLS:
            return ParquetTable(path, file, keys)
        return Table(file.read(use_threads=False).to_pandas(use_threads=False), bool(keys))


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
    batch. So `stream` passes each row group through an unnamed temporary file instead.
    """

    sequential = True

    def __init__(self, path: Path, file: Any, keys: list[Any]) -> None:
        empty = file.schema_arrow.empty_table().to_pandas(ignore_metadata=True)
        super().__init__(empty.drop(columns=[key for key in keys if isinstance(key, str)]))
        self._path, self._metadata = path, file.metadata
        self.frame, self.length = None, file.metadata.num_rows
        refuse_above(MAX_SUBJECTS, self.length, "rows", "Pass a random sample of the subjects.")
        self.index = file.read([], use_pandas_metadata=True).to_pandas().index if keys else None
        sizes = [file.metadata.row_group(g).num_rows for g in range(file.num_row_groups)]
        #: Each row group's first row, and the one after its last.
        self._groups = list(pairwise(accumulate(sizes, initial=0)))

    def _open(self) -> Any:
        return pq.ParquetFile(self._path, metadata=self._metadata, pre_buffer=False)

    def _decode(self, file: Any, group: int, position: int) -> Numbers:
        cells = file.read_row_group(group, [self.labels[position]], use_threads=False).column(0)
        return np.asarray(cells.to_numpy(), dtype=float)

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        wanted = np.arange(self.length)[rows]
        numbers = np.empty((len(columns), len(wanted)))
        with self._open() as file:
            for group, (start, stop) in enumerate(self._groups):
                inside = np.flatnonzero((wanted >= start) & (wanted < stop))
                for k, j in enumerate(columns if len(inside) else ()):
                    numbers[k, inside] = self._decode(file, group, j)[wanted[inside] - start]
        return numbers.T

    def stream(self, columns: Ints, size: int) -> Iterator[Numbers]:
        with self._open() as file, tempfile.TemporaryFile() as scratch:
            for group, (start, stop) in enumerate(self._groups):
                scratch.seek(0)
                for j in columns:
                    scratch.write(self._decode(file, group, j).data)
                # A chunk starts at each multiple of `size`, and may span row groups.
                cuts = range(start - start % size + size, stop, size)
                for low, high in pairwise(sorted({start, *cuts, stop})):
                    if low % size == 0:
                        chunk = np.empty((len(columns), min(size, self.length - low)))
                    for k, row in enumerate(chunk):
                        scratch.seek((k * (stop - start) + low - start) * chunk.itemsize)
                        scratch.readinto(row[low % size :][: high - low].data)
                    if high % size == 0 or high == self.length:
                        yield chunk.T

    def column(self, position: int) -> "pd.Series[Any]":
        with self._open() as file:
            return pd.Series(file.read([self.labels[position]]).column(0).to_pandas())
