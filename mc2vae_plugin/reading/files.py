"""Open a file of any supported kind. Each reader's libraries are imported when it is used."""

import importlib
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mc2vae_plugin.errors import InputError, MissingExtraError
from mc2vae_plugin.reading.memory import in_memory_table, modalities
from mc2vae_plugin.reading.table import SMALL_CELLS, Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: pyreadstat's reader of each kind.
_STATISTICAL = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_UNSUPPORTED = (".pkl", ".pickle", ".json", ".h5", ".rds", ".rdata", ".mat", ".zip")
_READ_ERRORS = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)


def file_stem(path: Path) -> str:
    """Return the name that a file gives its channel."""
    return Path(path.name.removesuffix(".gz")).stem


def read_file(path: Path, ids: Sequence[object]) -> dict[str, Table]:
    """Return a file's tables by name: one, or several from a workbook, .npz or .h5mu."""
    path = path.expanduser()
    kinds = "Pass a CSV, TSV, Excel, SPSS, Stata, SAS, Parquet, .npy, .npz, .h5ad or .h5mu file."
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {str(path)!r}. Check the path. {kinds}")
    if path.suffix.lower() in _UNSUPPORTED:
        raise InputError(f"Cannot read {str(path)!r}: its format is not supported. {kinds}")
    try:
        found = _read(path, ids)
    except InputError:
        raise
    except _READ_ERRORS as error:
        reason = " ".join(str(error).split()).split(". If you trust")[0].rstrip(".")
        raise InputError(
            f"Cannot read {str(path)!r}: {reason}. Repair the file, or save it again."
        ) from error
    return found if isinstance(found, dict) else {file_stem(path): found}


def _read(path: Path, ids: Sequence[object]) -> Table | dict[str, Table]:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        from mc2vae_plugin.reading.workbook import read_workbook

        sheets = read_workbook(path, ids)
        return sheets if len(sheets) > 1 else sheets.popitem()[1]
    if suffix in _STATISTICAL:
        _require("pyreadstat", "stats", path)
        from mc2vae_plugin.reading.statistical import read_statistical

        return read_statistical(path, _STATISTICAL[suffix])
    backed = "r" if path.stat().st_size > 8 * SMALL_CELLS else None
    if suffix == ".h5ad":
        anndata = _require("anndata", "omics", path)
        return in_memory_table(anndata.read_h5ad(path, backed=backed), str(path))
    if suffix == ".h5mu":
        mudata = _require("mudata", "omics", path)
        with mudata.set_options(pull_on_update=False):
            return modalities(mudata.read_h5mu(path, backed=backed))
    if suffix == ".npz":
        return _read_archive(path)
    if suffix == ".npy":
        return _read_array(path)
    if suffix in (".parquet", ".pq"):
        from mc2vae_plugin.reading.streamed import ParquetTable

        table = ParquetTable(path)
        return table if table.length * len(table.labels) > SMALL_CELLS else table.load()
    from mc2vae_plugin.reading.delimited import read_delimited

    return read_delimited(path, ids)


def _require(library: str, extra: str, path: Path) -> Any:
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Reading {str(path)!r} needs {library}, which the {extra!r} extra installs. "
            f'In the checkout of MC²VAE, run: pip install ".[{extra}]"'
        ) from error


def _read_archive(path: Path) -> Table | dict[str, Table]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if not {"format", "shape", "data"} <= set(archive):
            return {name: in_memory_table(archive[name], name) for name in archive}
    from scipy.sparse import load_npz

    return in_memory_table(load_npz(path), str(path))


def _read_array(path: Path) -> Table:
    mapped = np.lib.format.open_memmap(path, mode="r")
    if mapped.size <= SMALL_CELLS or mapped.dtype.kind not in "biuf" or mapped.ndim > 4:
        return in_memory_table(np.load(path, allow_pickle=False), str(path))
    from mc2vae_plugin.reading.streamed import NpyTable

    return NpyTable(path)
