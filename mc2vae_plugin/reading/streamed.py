"""Parquet and NumPy files that are too large to load."""

import tempfile
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.reading.table import ArrayTable, FrameTable, Numbers, Rows, Table, pick

_WINDOW_BYTES = 64_000_000
#: Touching one cell can make this much of a file resident.
_PAGE_BYTES = 2**21


class NpyTable(ArrayTable):
    """A .npy file. Mapped pages count as resident memory, so each map is short-lived."""

    def __init__(self, path: Path) -> None:
        self._path = path
        array = self._map()
        super().__init__(array)
        self._window = max(1, _WINDOW_BYTES // array[0].nbytes)
        self._by_column = array.ndim == 2 and not array.flags.c_contiguous

    def _map(self) -> Numbers:
        return np.asarray(np.load(self._path, mmap_mode="r"))

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        if self._by_column:
            span = len(range(self.length)[rows]) if isinstance(rows, slice) else self.length
            step = max(1, _WINDOW_BYTES // (8 * span + _PAGE_BYTES))
            groups = np.split(columns, range(step, len(columns), step))
            return np.vstack([np.array(pick(self._map(), group, rows).T) for group in groups]).T
        if isinstance(rows, slice):
            wanted = range(self.length)[rows]
            if len(wanted) <= self._window:
                return pick(self._map(), columns, rows)
            rows = np.arange(wanted.start, wanted.stop)
        numbers = np.empty((len(rows), len(columns)))
        windows = rows // self._window
        for window in np.unique(windows):
            inside = np.flatnonzero(windows == window)
            numbers[inside] = pick(self._map(), columns, rows[inside])
        return numbers


class ParquetTable(Table):
    """A Parquet file, decoded one column of one row group at a time.

    Arrow holds over 2 MB of buffers for each column that is being decoded, however small the
    batch. So `stream` passes each row group through an unnamed temporary file instead.
    """

    sequential = True

    def __init__(self, path: Path) -> None:
        self._path, self._metadata = path, pq.read_metadata(path)
        with self._open() as file:
            schema, length = file.schema_arrow, file.metadata.num_rows
            saved = (schema.pandas_metadata or {}).get("index_columns", [])
            keys = [key for key in saved if isinstance(key, str)]
            if keys:
                self.index = file.read(keys).to_pandas().index
            elif saved:  # a range is kept in the metadata alone
                steps = pd.RangeIndex(*(saved[0][key] for key in ("start", "stop", "step")))
                self.index = steps.rename(saved[0]["name"]) if len(steps) == length else None
        fields = [field for field in schema if field.name not in keys]
        tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        numeric = np.array([any(test(field.type) for test in tests) for field in fields])
        super().__init__([field.name for field in fields], length, numeric)

    def _open(self) -> Any:
        return pq.ParquetFile(self._path, metadata=self._metadata, pre_buffer=False)

    def _decode(self, file: Any, group: int, position: int) -> Numbers:
        cells = file.read_row_group(group, [self.labels[position]], use_threads=False).column(0)
        return np.asarray(cells.to_numpy(), dtype=float)

    def _groups(self, file: Any) -> list[tuple[int, int]]:
        """Return each row group's first row and the one after its last."""
        sizes = [file.metadata.row_group(g).num_rows for g in range(file.num_row_groups)]
        return list(pairwise(accumulate(sizes, initial=0)))

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        wanted = np.arange(self.length)[rows]
        numbers = np.empty((len(columns), len(wanted)))
        with self._open() as file:
            for group, (start, stop) in enumerate(self._groups(file)):
                inside = np.flatnonzero((wanted >= start) & (wanted < stop))
                within = wanted[inside] - start
                for k, j in enumerate(columns if len(inside) else ()):
                    numbers[k, inside] = self._decode(file, group, j)[within]
        return numbers.T

    def stream(self, columns: Ints, size: int) -> Iterator[Numbers]:
        chunk, filled = np.empty((len(columns), size)), 0
        with self._open() as file, tempfile.TemporaryFile() as scratch:
            for group, (start, stop) in enumerate(self._groups(file)):
                scratch.seek(0)
                for j in columns:
                    scratch.write(self._decode(file, group, j).data)
                length, done = stop - start, 0
                while done < length:
                    rows = min(size - filled, length - done)
                    for k, row in enumerate(chunk):
                        scratch.seek((k * length + done) * chunk.itemsize)
                        scratch.readinto(row[filled : filled + rows].data)
                    done, filled = done + rows, filled + rows
                    if filled == size:
                        yield chunk.T
                        chunk, filled = np.empty_like(chunk), 0
        if filled:
            yield chunk[:, :filled].T

    def load(self) -> FrameTable:
        """Return the whole table."""
        # Not pandas.read_parquet, whose scanner takes gigabytes for 30,000 short columns.
        with self._open() as file:
            frame = file.read(use_threads=False).to_pandas(use_threads=False)
        return FrameTable(frame, indexed=self.index is not None)

    def column(self, position: int) -> "pd.Series[Any]":
        with self._open() as file:
            return pd.Series(file.read([self.labels[position]]).column(0).to_pandas())
