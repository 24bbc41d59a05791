"""Wrap arrays and frames of the common libraries, without importing those libraries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.table import SMALL_CELLS, ArrayTable, FrameTable, Table


def in_memory_table(data: Any, name: str) -> Table:
    """Return the table for a pandas, polars, Arrow, AnnData, SciPy, torch or NumPy object."""
    if isinstance(data, pd.DataFrame):
        return FrameTable(data)
    if isinstance(data, pd.Series):
        return FrameTable(data.to_frame(name if data.name is None else data.name))
    if hasattr(data, "obs_names") and hasattr(data, "X"):
        table = _matrix_table(data.X, name)
        table.index, table.obs = pd.Index(data.obs_names), getattr(data, "obs", None)
        if hasattr(data, "var_names"):
            table.labels, table.named = list(data.var_names), True
        return table
    if hasattr(data, "to_df"):
        return FrameTable(data.to_df())
    if hasattr(data, "collect"):
        return in_memory_table(data.collect(), name)
    if hasattr(data, "to_pandas"):
        # An Arrow table remembers the index of the frame that it was made from.
        saved = getattr(getattr(data, "schema", None), "pandas_metadata", None) or {}
        return FrameTable(pd.DataFrame(data.to_pandas()), bool(saved.get("index_columns")))
    if hasattr(data, "tocsr"):
        return ArrayTable(data.tocsr())
    if hasattr(data, "detach"):
        data = data.detach().cpu().to_dense()
        # NumPy has no bfloat16 or float8.
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    return _array_table(data, name)


def _matrix_table(matrix: Any, name: str) -> Table:
    """Return the table for an AnnData's `X`. A large one on disk stays there, if it is by row."""
    if matrix is None:
        raise InputError(f"{name!r} has no matrix X. Put the measurements there.")
    if hasattr(matrix, "to_memory") or hasattr(matrix, "read_direct"):
        if np.prod(matrix.shape) > SMALL_CELLS and getattr(matrix, "format", "csr") == "csr":
            return ArrayTable(matrix)
        matrix = matrix[:]
    return in_memory_table(matrix, name)


def is_mudata(data: Any) -> bool:
    """Say whether `data` holds its modalities as a MuData does."""
    return not isinstance(data, pd.DataFrame) and isinstance(getattr(data, "mod", None), Mapping)


def modalities(data: Any) -> dict[str, Table]:
    """Return a MuData's modalities. Each knows the common `obs` of its rows too."""
    tables = {str(name): in_memory_table(part, name) for name, part in data.mod.items()}
    common = pd.DataFrame(getattr(data, "obs", None))
    for table in tables.values() if common.index.is_unique else ():
        both = pd.concat([common.reindex(table.index), table.obs], axis=1)
        table.obs = both.loc[:, ~both.columns.duplicated()]
    return tables


def _array_table(data: Any, name: str) -> Table:
    try:
        masked = np.ma.isMaskedArray(data)
        array = data.astype(float).filled(np.nan) if masked else np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{name!r} is not an array of rows of one length: {str(error).rstrip('.')}."
        ) from error
    if not 1 <= array.ndim <= 4:
        found = f"has {array.ndim} dimensions" if array.ndim else f"is a {type(data).__name__}"
        raise InputError(
            f"{name!r} {found}. Pass a table or an array with a row a subject, or images of "
            "shape (subjects, height, width) or (subjects, height, width, colours)."
        )
    if array.dtype.kind in "biuf":
        return ArrayTable(array[:, None] if array.ndim == 1 else array)
    if array.ndim > 2:
        raise InputError(f"The images of {name!r} have type {array.dtype}. Pass real numbers.")
    return FrameTable(pd.DataFrame(array).infer_objects(), indexed=False)
