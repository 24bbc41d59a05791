"""Open a file of any supported kind."""

import csv
import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.delimited import parse_delimited, read_text, sniff_delimiter
from mc2vae_plugin.reading.memory import in_memory_table
from mc2vae_plugin.reading.table import SMALL_CELLS, Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNSUPPORTED = (".pkl", ".pickle", ".json", ".h5", ".h5ad", ".h5mu", ".rds", ".sav", ".dta", ".mat")
_READ_ERRORS = (OSError, ValueError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error)


def file_stem(path: Path) -> str:
    """Return the name that a file gives its channel."""
    return Path(path.name.removesuffix(".gz")).stem


def read_file(path: Path, ids: Sequence[object]) -> dict[str, Table]:
    """Return a file's tables by name: one, or several from a workbook or a .npz archive."""
    path = path.expanduser()
    kinds = "Pass a CSV, TSV, Excel, Parquet, .npy or .npz file."
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {str(path)!r}. Check the path. {kinds}")
    if path.suffix.lower() in _UNSUPPORTED:
        raise InputError(f"Cannot read {str(path)!r}: its format is not supported. {kinds}")
    try:
        return _read(path, ids)
    except InputError:
        raise
    except _READ_ERRORS as error:
        reason = " ".join(str(error).split()).split(". If you trust")[0].rstrip(".")
        raise InputError(
            f"Cannot read {str(path)!r}: {reason}. Repair the file, or save it again."
        ) from error


def _read(path: Path, ids: Sequence[object]) -> dict[str, Table]:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return _read_workbook(path, ids)
    if suffix == ".npz":
        return _read_archive(path)
    if suffix == ".npy":
        return {file_stem(path): _read_array(path)}
    if suffix in (".parquet", ".pq"):
        return {file_stem(path): _read_parquet(path)}
    text = read_text(path)
    delimiter = sniff_delimiter(text) if text.strip() else ","
    return {file_stem(path): parse_delimited(text, delimiter, str(path), ids)}


def _read_workbook(path: Path, ids: Sequence[object]) -> dict[str, Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in shown
            }
    except CalamineError as error:
        raise ValueError(str(error)) from error
    # Cover sheets and code books are short, or hold no numbers.
    data = {
        name: rows
        for name, rows in sheets.items()
        if len(rows) >= MIN_SUBJECTS
        and any(isinstance(cell, float) for cell in rows[len(rows) // 2])
    }
    tables: dict[str, Table] = {}
    for name in data or [max(sheets, key=lambda name: len(sheets[name]))]:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(cell_text, row) for row in sheets[name])
        tables[name] = parse_delimited(text.getvalue(), ",", f"{path}, sheet {name}", ids)
    return tables if len(tables) > 1 else {file_stem(path): tables.popitem()[1]}


def _read_archive(path: Path) -> dict[str, Table]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if not {"format", "shape", "data"} <= set(archive):
            return {name: in_memory_table(archive[name], name) for name in archive}
    from scipy.sparse import load_npz

    return {file_stem(path): in_memory_table(load_npz(path), str(path))}


def _read_array(path: Path) -> Table:
    mapped = np.lib.format.open_memmap(path, mode="r")
    if mapped.size <= SMALL_CELLS or mapped.dtype.kind not in "biuf" or mapped.ndim > 4:
        return in_memory_table(np.array(mapped), str(path))
    from mc2vae_plugin.reading.streamed import NpyTable

    return NpyTable(path)


def _read_parquet(path: Path) -> Table:
    from mc2vae_plugin.reading.streamed import ParquetTable

    table = ParquetTable(path)
    return table if table.length * len(table.labels) > SMALL_CELLS else table.load()
