"""Open a file of any supported kind. Each reader's libraries are imported when it is used."""

import gzip
import importlib
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mc2vae_plugin.errors import InputError, MissingExtraError
from mc2vae_plugin.limits import MAX_TEXT_BYTES, refuse_above
from mc2vae_plugin.reading.table import SMALL_CELLS

_UNSUPPORTED = ("pkl", "pickle", "json", "h5", "rds", "rdata", "mat", "zip")
_PIECE = 1 << 22


def read_file(path: Path, ids: Sequence[object]) -> Any:
    """Return a file's table, array, AnnData or MuData, or a dict of its sheets or arrays."""
    path, kind = path.expanduser(), path.suffix.lower()[1:]
    kinds = "Pass a CSV, TSV, Excel, SPSS, Stata, SAS, Parquet, .npy, .npz, .h5ad or .h5mu file."
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {str(path)!r}. Check the path. {kinds}")
    if kind in _UNSUPPORTED:
        raise InputError(f"Cannot read {str(path)!r}: its format is not supported. {kinds}")
    try:
        return _read(path, kind, ids)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = " ".join(str(error).split()).split(". If you trust")[0].rstrip(".")
        raise InputError(f"Cannot read {str(path)!r}: {reason}. Save it again.") from error


def _read(path: Path, kind: str, ids: Sequence[object]) -> Any:
    backed = "r" if path.stat().st_size > 8 * SMALL_CELLS else None
    if kind in ("xlsx", "xlsm", "xlsb", "xls", "ods"):
        from mc2vae_plugin.reading.workbook import read_workbook

        return read_workbook(path, ids)
    if kind in ("sav", "zsav", "por", "dta", "sas7bdat", "xpt"):
        from mc2vae_plugin.reading.statistical import read_statistical

        return read_statistical(path, kind, _require("pyreadstat", "stats", path))
    if kind == "h5ad":
        return _require("anndata", "omics", path).read_h5ad(path, backed=backed)
    if kind == "h5mu":
        mudata = _require("mudata", "omics", path)
        before_04 = hasattr(mudata, "set_options")  # it warns unless told to behave as 0.4 does
        with mudata.set_options(pull_on_update=False) if before_04 else nullcontext():
            return mudata.read_h5mu(path, backed=backed)
    if kind == "npz":
        from scipy.sparse import load_npz

        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return load_npz(path) if {"format", "shape", "data"} <= set(archive) else dict(archive)
    if kind in ("npy", "parquet", "pq"):
        from mc2vae_plugin.reading.streamed import read_npy, read_parquet

        return read_npy(path) if kind == "npy" else read_parquet(path)
    from mc2vae_plugin.reading.delimited import read_delimited

    return read_delimited(read_text(path), path.name, ids)


def read_text(path: Path) -> str:
    """Return a file's text, be it UTF-8, UTF-16 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        # In pieces, as one bounded read would reserve the whole limit however small the file.
        raw = b"".join(islice(iter(lambda: file.read(_PIECE), b""), MAX_TEXT_BYTES // _PIECE + 1))
    size, remedy = max(len(raw), path.stat().st_size), "Save it as Parquet, which is streamed."
    refuse_above(MAX_TEXT_BYTES, size, f"bytes of text in {str(path)!r}", remedy)
    text = raw and UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
    if text and "\0" in text:
        raise ValueError("it holds bytes that are not text in UTF-8, UTF-16 or Windows-1252")
    return (text or "").rstrip("\x1a")


def _require(library: str, extra: str, path: Path) -> Any:
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Reading {str(path)!r} needs {library}, which the {extra!r} extra installs. "
            f'In the checkout of MC²VAE, run: pip install ".[{extra}]"'
        ) from error
