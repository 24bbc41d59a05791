"""Turn whatever was passed as `data` or `covariates` into named tables."""

from collections.abc import Mapping, ValuesView
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CHANNELS, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.files import file_stem, read_file
from mc2vae_plugin.reading.memory import in_memory_table
from mc2vae_plugin.reading.table import Table


def is_mudata(data: Any) -> bool:
    """Say whether `data` holds its modalities as a MuData does."""
    return not isinstance(data, pd.DataFrame) and isinstance(getattr(data, "mod", None), Mapping)


def open_table(data: Any, name: str, id: object) -> Table:
    """Return the one table in an object or a file."""
    if not isinstance(data, str | PathLike):
        return in_memory_table(data, name)
    tables = read_file(Path(data), id)
    if len(tables) != 1:
        raise InputError(
            f"{str(data)!r} holds the tables {listing(tables)}, but {name!r} needs just one. "
            "Save that one in a file of its own."
        )
    return tables.popitem()[1]


def open_tables(data: Any, id: object) -> tuple[dict[str, Table], bool]:
    """Return the tables by name, and whether each stands for a channel."""
    if isinstance(data, str | PathLike):
        tables = read_file(Path(data), id)
        return tables, len(tables) != 1
    if is_mudata(data):
        data = data.mod
    if isinstance(data, Mapping):
        parts = [(str(name), part) for name, part in data.items()]
    elif isinstance(data, list | tuple | ValuesView) and not all(map(_is_row, data)):
        parts = [(_part_name(part, k), part) for k, part in enumerate(data)]
    else:
        return {"data": in_memory_table(data, "data")}, False
    refuse_above(MAX_CHANNELS, len(parts), "channels", "Group related columns into one channel.")
    tables = {}
    for name, part in parts:
        if name in tables:
            raise InputError(f"Two channels are named {name!r}. Give each its own name.")
        if part is not None:
            tables[name] = open_table(part, name, id)
        else:
            raise InputError(f"Channel {name!r} is None. Pass its data, or leave it out.")
    return tables, True


def _is_row(part: Any) -> bool:
    return isinstance(part, list | tuple) and not any(isinstance(x, list | tuple) for x in part[:1])


def _part_name(part: Any, position: int) -> str:
    return file_stem(Path(part)) if isinstance(part, str | PathLike) else f"channel_{position + 1}"
