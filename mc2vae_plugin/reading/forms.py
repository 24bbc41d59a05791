"""Turn whatever was passed as `data` or `covariates` into named tables.

Other libraries' objects are known by their methods, so that those libraries are never imported.
"""

from collections.abc import Mapping, Sequence, ValuesView
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CHANNELS, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.files import read_file
from mc2vae_plugin.reading.table import SMALL_CELLS, Table


def open_tables(data: Any, ids: Sequence[object]) -> tuple[dict[str, Table], bool]:
    """Return the tables by name, and whether each stands for a channel."""
    if isinstance(data, Mapping):
        parts = [(str(name), part) for name, part in data.items()]
    elif isinstance(data, list | tuple | ValuesView) and not all(map(_is_row, data)):
        parts = [(_stem(part) or f"channel_{k}", part) for k, part in enumerate(data, 1)]
    else:
        tables = _tables_in(data, _stem(data) or "data", ids)
        return tables, len(tables) != 1 or _is_mudata(data)
    refuse_above(MAX_CHANNELS, len(parts), "channels", "Group related columns into one channel.")
    tables = {}
    for channel, part in parts:
        several = isinstance(part, list | tuple) and len(part) > 0 and all(map(_is_piece, part))
        for k, piece in enumerate(part if several else [part], 1):
            name = f"{channel}, part {k}" if several else channel
            if name in tables:
                raise InputError(f"Two channels are named {name!r}. Give each its own name.")
            tables[name] = open_table(piece, name, ids)
            tables[name].channel = channel if several else None
    return tables, True


def open_table(data: Any, name: str, ids: Sequence[object]) -> Table:
    """Return the one table in an object or a file."""
    if len(tables := _tables_in(data, name, ids)) != 1:
        raise InputError(f"{name!r} holds the tables {listing(tables)}. Pass just one of them.")
    return tables.popitem()[1]


def _tables_in(data: Any, name: str, ids: Sequence[object]) -> dict[str, Table]:
    if isinstance(data, str | PathLike):
        data = read_file(Path(data), ids)
        if isinstance(data, dict):
            return {key: _as_table(part, key) for key, part in data.items()}
    if not _is_mudata(data):
        return {name: _as_table(data, name)}
    tables = {str(key): _as_table(part, key) for key, part in data.mod.items()}
    # Each modality knows the common `obs` of its rows too.
    common = pd.DataFrame(getattr(data, "obs", None))
    for table in tables.values() if common.index.is_unique else ():
        both = pd.concat([common.reindex(table.index), table.obs], axis=1)
        table.obs = both.loc[:, ~both.columns.duplicated()]
    return tables


def _as_table(data: Any, name: str) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Series):
        data = data.to_frame(name if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        return Table(data, data.index)
    if hasattr(data, "obs_names") and hasattr(data, "X"):  # AnnData
        table = _as_table(data.X, name)
        table.index = table.given_index = pd.Index(data.obs_names)
        table.obs = getattr(data, "obs", None)
        if hasattr(data, "var_names"):
            table.labels, table.named = list(data.var_names), True
        return table
    if hasattr(data, "to_memory") or hasattr(data, "read_direct"):  # its matrix, on disk
        stays = np.prod(data.shape) > SMALL_CELLS and getattr(data, "format", "csr") == "csr"
        return Table(data) if stays else _as_table(data[:], name)
    if hasattr(data, "collect"):  # a lazy frame
        data = data.collect()
    if hasattr(data, "to_pandas"):  # polars, or Arrow, which may remember a frame's index
        saved = getattr(getattr(data, "schema", None), "pandas_metadata", None) or {}
        frame = pd.DataFrame(data.to_pandas())
        return Table(frame, frame.index if saved.get("index_columns") else None)
    if hasattr(data, "tocsr"):  # SciPy
        return Table(data.tocsr())
    if hasattr(data, "detach"):  # torch, whose bfloat16 and float8 NumPy lacks
        data = data.detach().cpu().to_dense()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    return _array_table(data, name)


def _array_table(data: Any, name: str) -> Table:
    remedy = "Pass a table or an array with a row a subject, or a stack of images of real numbers."
    try:
        if isinstance(data, Mapping):  # of columns, which have an index only if one is a Series
            frame, indexed = pd.DataFrame(data), any(hasattr(x, "loc") for x in data.values())
            return Table(frame, frame.index if indexed else None)
        masked = isinstance(data, np.ma.MaskedArray)
        array = data.astype(float).filled(np.nan) if masked else np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name!r} is not an array of rows of one length. {remedy}") from error
    if array.dtype.kind in "biuf" and 1 <= array.ndim <= 4:
        return Table(array[:, None] if array.ndim == 1 else array)
    if array.ndim in (1, 2):
        return Table(pd.DataFrame(array).infer_objects())
    found = f"has {array.ndim} dimensions of {array.dtype}" if array.ndim else f"is {data!r:.60}"
    raise InputError(f"{name!r} {found}. {remedy}")


def _is_mudata(data: Any) -> bool:
    return not isinstance(data, pd.DataFrame) and isinstance(getattr(data, "mod", None), Mapping)


def _is_piece(part: Any) -> bool:
    """Tell one of a channel's tables from one of its cells."""
    is_file = isinstance(part, str) and Path(part).suffix[1:2].isalpha()
    return is_file or isinstance(part, PathLike | pd.DataFrame)


def _is_row(part: Any) -> bool:
    return isinstance(part, list | tuple) and not any(isinstance(x, list | tuple) for x in part[:1])


def _stem(part: Any) -> str:
    """Return the name that a file gives its channel, and "" for anything else."""
    is_path = isinstance(part, str | PathLike)
    return Path(Path(part).name.removesuffix(".gz")).stem if is_path else ""
