"""Parquet and NumPy files that are too large to load."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.data.sources.table import ArrayTable, Numbers, Rows, Table, pick

_WINDOW_BYTES = 64_000_000
_READ_ROWS = 8192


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
            return np.array([self._map()[rows, j].copy() for j in columns]).T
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
    """A Parquet file, decoded a few pages at a time."""

    sequential = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            schema, length = file.schema_arrow, file.metadata.num_rows
            saved = (schema.pandas_metadata or {}).get("index_columns", [])
            keys = [key for key in saved if isinstance(key, str)]
            if keys:
                self.index = file.read(keys).to_pandas().index
        fields = [field for field in schema if field.name not in keys]
        tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        numeric = np.array([any(test(field.type) for test in tests) for field in fields])
        super().__init__([field.name for field in fields], length, numeric)

    def _open(self) -> Any:
        # Without a buffer, or with pre-buffering, a whole row group is held in memory.
        return pq.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False)

    def numbers(self, columns: Ints, rows: Rows) -> Numbers:
        wanted = np.arange(self.length)[rows]
        order = np.argsort(wanted, kind="stable")
        ascending = wanted[order]
        numbers = np.empty((len(wanted), len(columns)))
        for step, chunk in enumerate(self.stream(columns, _READ_ROWS)):
            start = step * _READ_ROWS
            first, last = np.searchsorted(ascending, [start, start + len(chunk)])
            numbers[order[first:last]] = chunk[ascending[first:last] - start]
        return numbers

    def stream(self, columns: Ints, size: int) -> Iterator[Numbers]:
        names = [self.labels[j] for j in columns]
        with self._open() as file:
            batches = file.iter_batches(size, columns=names, use_threads=False)
            held = next(batches)
            # A batch may come short at the end of a row group.
            for batch in batches:
                if len(held) >= size:
                    yield _floats(held[:size])
                    held = held[size:]
                held = pa.concat_batches([held, batch]) if len(held) else batch
            for start in range(0, len(held), size):
                yield _floats(held[start : start + size])

    def column(self, position: int) -> "pd.Series[Any]":
        with self._open() as file:
            return pd.Series(file.read([self.labels[position]]).column(0).to_pandas())


def _floats(batch: Any) -> Numbers:
    columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
    return np.array(columns, dtype=float).T
