"""Turn whatever was passed as `data` or `covariates` into named tables."""

from collections.abc import Mapping, Sequence, ValuesView
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CHANNELS, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.files import file_stem, read_file
from mc2vae_plugin.reading.memory import in_memory_table, is_mudata, modalities
from mc2vae_plugin.reading.table import Table


def observations(tables: Mapping[str, Table]) -> pd.DataFrame | None:
    """Return what the `obs` of the tables say of each subject, if they say anything."""
    frames = [table.obs for table in tables.values() if table.obs is not None]
    if not any(len(frame.columns) for frame in frames):
        return None
    return frames[0] if len(frames) == 1 else pd.concat(frames).groupby(level=0, sort=False).first()


def open_table(data: Any, name: str, ids: Sequence[object]) -> Table:
    """Return the one table in an object or a file."""
    if not isinstance(data, str | PathLike):
        return in_memory_table(data, name)
    tables = read_file(Path(data), ids)
    if len(tables) != 1:
        raise InputError(
            f"{str(data)!r} holds the tables {listing(tables)}, but {name!r} needs just one. "
            "Save that one in a file of its own."
        )
    return tables.popitem()[1]


def open_tables(data: Any, ids: Sequence[object]) -> tuple[dict[str, Table], bool]:
    """Return the tables by name, and whether each stands for a channel."""
    if isinstance(data, str | PathLike):
        tables = read_file(Path(data), ids)
        return tables, len(tables) != 1
    if is_mudata(data):
        return modalities(data), True
    if isinstance(data, Mapping):
        parts = [(str(name), part) for name, part in data.items()]
    elif isinstance(data, list | tuple | ValuesView) and not all(map(_is_row, data)):
        parts = [(_part_name(part, k), part) for k, part in enumerate(data)]
    else:
        return {"data": in_memory_table(data, "data")}, False
    refuse_above(MAX_CHANNELS, len(parts), "channels", "Group related columns into one channel.")
    tables = {}
    for channel, part in parts:
        if part is None:
            raise InputError(f"Channel {channel!r} is None. Pass its data, or leave it out.")
        several = isinstance(part, list | tuple) and len(part) > 0 and all(map(_is_piece, part))
        for k, piece in enumerate(part if several else [part], 1):
            name = f"{channel}, part {k}" if several else channel
            if name in tables:
                raise InputError(f"Two channels are named {name!r}. Give each its own name.")
            tables[name] = open_table(piece, name, ids)
            tables[name].channel = channel if several else None
    return tables, True


def _is_piece(part: Any) -> bool:
    """Tell one of a channel's tables from one of its cells."""
    is_file = isinstance(part, str) and Path(part).suffix[1:2].isalpha()
    return is_file or isinstance(part, PathLike | pd.DataFrame)


def _is_row(part: Any) -> bool:
    return isinstance(part, list | tuple) and not any(isinstance(x, list | tuple) for x in part[:1])


def _part_name(part: Any, position: int) -> str:
    return file_stem(Path(part)) if isinstance(part, str | PathLike) else f"channel_{position + 1}"
