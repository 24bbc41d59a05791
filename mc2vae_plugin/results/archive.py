"""A zip of one JSON document and the `.npy` arrays that it refers to. Nothing is pickled."""

import io
import json
import math
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from mc2vae_plugin.atomic import atomic_path

_DOCUMENT = "result.json"
_ARRAY = "$npy"
_FOLDER = "arrays/"

#: What reading a file that is cut short, altered or of another kind can raise.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    SyntaxError,
    ArithmeticError,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
    MemoryError,
)


def write_archive(path: str | os.PathLike[str], document: dict[str, Any]) -> None:
    """Write JSON values, among which NumPy arrays and scalars may stand, atomically."""
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name = f"{_FOLDER}{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {_ARRAY: name}

        text = json.dumps(document, default=store)
        stored = sum(member.file_size for member in archive.filelist)
        fits = stored + len(text) <= _room(stored)  # so that `read_archive` never refuses it
        compression = zipfile.ZIP_DEFLATED if fits else zipfile.ZIP_STORED
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, compression)


def read_archive(path: str | os.PathLike[str]) -> Any:
    """Invert `write_archive`. Sizes are checked first, and the zip's checksums catch the rest."""
    path = Path(path).expanduser()
    with zipfile.ZipFile(path) as archive:
        unread = {member.filename: member for member in archive.infolist()}
        if sum(member.file_size for member in unread.values()) > _room(path.stat().st_size):
            raise ValueError("it unpacks to far more than its size")

        def read(name: str) -> bytes:
            member = unread.pop(name)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it has a compression that cannot be read in bounded memory")
            with archive.open(member) as stream:
                return stream.read(member.file_size + 1)  # to the end, where the sum is checked

        def fetch(entry: dict[str, Any]) -> Any:
            # A user's mapping may have the same key, but not with an array's name as its value.
            if list(entry) != [_ARRAY] or not str(entry[_ARRAY]).startswith(_FOLDER):
                return entry
            return _array(read(entry[_ARRAY]))

        return json.loads(read(_DOCUMENT), object_hook=fetch)


def _room(size: int) -> int:
    """Return how many bytes a file of `size` may unpack to. Arrays are stored, not compressed."""
    return 2**20 + 20 * size


def _array(content: bytes) -> Any:
    stream = io.BytesIO(content)
    major, _ = npy.read_magic(stream)
    shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(
        stream
    )
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > len(content):
        raise ValueError("an array is larger than the bytes that hold it")
    return npy.read_array(io.BytesIO(content), allow_pickle=False)


def pack_table(table: pd.DataFrame) -> dict[str, Any]:
    """Return a table with text labels on its columns as values that an archive can hold."""
    columns = {name: _pack_values(pd.Index(table[name])) for name in table}
    return {"index": pack_index(table.index), "columns": columns}


def unpack_table(packed: dict[str, Any]) -> pd.DataFrame:
    """Invert `pack_table`."""
    columns = {name: _unpack_values(values).array for name, values in packed["columns"].items()}
    return pd.DataFrame(columns, unpack_index(packed["index"]))


def pack_index(index: pd.Index) -> list[dict[str, Any]]:
    """Return row labels, level by level, as values that an archive can hold."""
    return [_pack_values(index.get_level_values(level)) for level in range(index.nlevels)]


def unpack_index(packed: list[dict[str, Any]]) -> pd.Index:
    """Invert `pack_index`."""
    levels = [_unpack_values(level) for level in packed]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _pack_values(labels: pd.Index) -> dict[str, Any]:
    """Numbers, text, dates and categories keep their type; any other label becomes its text."""
    is_array = isinstance(labels.dtype, np.dtype) and labels.dtype.kind != "O"
    values = labels.to_numpy() if is_array else [_plain(label) for label in labels.tolist()]
    dtype = "object" if isinstance(labels.dtype, pd.IntervalDtype) else str(labels.dtype)
    return {"name": _plain(labels.name), "dtype": dtype, "values": values}


def _unpack_values(packed: dict[str, Any]) -> pd.Index:
    # Text has the dtype "str" only from pandas 3, so pandas is left to recognise it.
    dtype = None if packed["dtype"] == "str" else packed["dtype"]
    labels: pd.Index = pd.Index(packed["values"], dtype=dtype, name=packed["name"])
    return labels


def _plain(label: Any) -> Any:
    if label is None or label is pd.NA:
        return None
    return label if isinstance(label, str | int | float | np.number) else str(label)
