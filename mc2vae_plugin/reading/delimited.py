"""Read CSV and TSV files as people save them."""

import csv
import gzip
import io
import re
import tempfile
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_TEXT_BYTES, refuse_above
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import decimal_mark, is_number
from mc2vae_plugin.reading.header import find_header
from mc2vae_plugin.reading.row_labels import is_id_name
from mc2vae_plugin.reading.table import FrameTable
from mc2vae_plugin.spelling import fold

_PIECE = 1 << 22
_HEAD_ROWS = 60
_HEAD_COLUMNS = 100
_LIKE_ID = re.compile(r"\w[\w.-]*")
_SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd):?")


def read_text(path: Path) -> str:
    """Return a file's text, with its lines ending in a line feed."""
    from charset_normalizer import from_bytes

    too_large = (f"bytes of text in {str(path)!r}", "Save it as Parquet, which is streamed.")
    refuse_above(MAX_TEXT_BYTES, path.stat().st_size, *too_large)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        # In pieces, as one bounded read would reserve the whole limit however small the file.
        pieces = iter(lambda: file.read(_PIECE), b"")
        raw = b"".join(islice(pieces, MAX_TEXT_BYTES // _PIECE + 1))
    refuse_above(MAX_TEXT_BYTES, len(raw), *too_large)
    readings = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Its own ranking is for prose, and prefers Windows-1252 for a short UTF-8 table with "Aβ42".
    text = max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset, default=None)
    if text is None or "\0" in str(text):
        raise InputError(
            f"{str(path)!r} holds bytes that are not text. Save it again as text in UTF-8."
        )
    return str(text).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def sniff_delimiter(text: str) -> str:
    """Return the delimiter that DuckDB's sniffer finds in the first lines."""
    import duckdb

    # The sniffer takes seconds over thousands of columns and prefers whichever mark gives the
    # most, so it is shown short lines without quoted text and decimal commas.
    head = "".join(line for line in islice(_first_lines(text), _HEAD_ROWS) if line.strip())
    last = head.rstrip().rpartition("\n")[2][:500]
    # NumPy and R part numbers by spaces, which the sniffer never tries.
    spaced = sum(map(is_number, last.split())) > 1 and not is_number(last)
    if spaced and not re.search(r"[,;\t|]", last):
        return " "
    lines = [line[:500] for line in re.sub(r'"[^"]*"', "x", head).replace('"', "").split("\n")]
    lines = [line.replace(",", ".") if re.search(r"[;\t|]", line) else line for line in lines]
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(lines), encoding="utf-8", newline="\n")
        query = (
            "select Delimiter from sniff_csv(?, null_padding=true, all_varchar=true, comment='')"
        )
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error as error:
            raise ValueError("its rows cannot be split into columns") from error


def parse_delimited(text: str, delimiter: str, name: str, ids: Sequence[object]) -> FrameTable:
    """Return the table in delimited text. Ids stay text, so that leading zeros survive."""
    reader = csv.reader(_first_lines(text), delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], [0]
    for row in islice(reader, _HEAD_ROWS):
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    if not any(map(any, rows)):
        raise InputError(f"{name!r} is empty. Pass a table with a row a subject.")
    header = find_header(rows)
    body, labels = rows[header.start :], list(header.labels or [])
    for line, row in zip(ends[header.start + 1 :], body, strict=True):
        if labels and any(row[len(labels) :]):
            raise InputError(
                f"Line {line} of {name!r} has {len(row)} cells, but its header has {len(labels)}. "
                "Put quotes around cells that contain the delimiter, such as decimal commas."
            )
    width = max([len(labels), *map(len, body)])
    decimal = decimal_mark(cell for row in body for cell in row[:_HEAD_COLUMNS])
    decimal = decimal or ("?" if delimiter == ";" else "")
    texts = {
        *(j for x in ids for j in Names(labels).find(x)),
        *(j for j, label in enumerate(labels) if is_id_name(label)),
    }
    frame = pd.read_csv(
        io.BytesIO((text if width > 1 else text.rstrip("\n")).encode()),
        sep=delimiter,
        header=None,
        names=range(width),
        skiprows=header.start,
        # In a file of one column, an empty line is a gap.
        skip_blank_lines=width > 1,
        # No number contains "?", so a file in doubt is left for `cells` to decide or refuse.
        decimal=decimal or ".",
        converters=dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values=["", "NA", "NaN", "nan", "N/A", "#N/A"],
        skipinitialspace=True,
        low_memory=False,
    )
    table = _trim(frame, labels and [*labels, *[""] * width][:width], name)
    table.decimal = decimal
    if (above := sum(map(any, rows[: header.start]))) > 1:
        table.notes += (f"Read the first {above} rows of {name!r} as its title and header.",)
    return table


def _first_lines(text: str) -> Iterator[str]:
    return (line.group() for line in re.finditer(r".*\n|.+", text))


def _trim(frame: pd.DataFrame, labels: Sequence[Hashable], name: str) -> FrameTable:
    """Label the columns, and drop unlabelled empty ones and the remarks below the table."""
    filled = frame.notna().to_numpy(copy=True)
    for j in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        filled[:, j] &= (frame[j].astype(str).str.strip() != "").to_numpy()
    used = filled.any(axis=0) | np.array([bool(label) for label in labels or [""]])
    end = len(frame)
    for i in np.flatnonzero(filled.any(axis=1))[:-21:-1]:
        first = str(frame.iloc[i, filled[i].argmax()]).strip()
        # A lone cell could also be the id of a subject without data.
        lone = filled[i].sum() == 1 and used.sum() > 1 and not is_number(first)
        if not (_SUMMARY_ROW.fullmatch(fold(first)) or (lone and not _LIKE_ID.fullmatch(first))):
            break
        end = int(i)
    trimmed = frame.iloc[:end] if used.all() else frame.iloc[:end, used]
    kept = [label for label, keep in zip(labels, used, strict=False) if keep]
    columns = pd.Index(kept, tupleize_cols=False) if labels else pd.RangeIndex(int(used.sum()))
    table = FrameTable(trimmed.set_axis(columns, axis=1), indexed=False)
    table.blank_rows = np.flatnonzero(~filled[:end].any(axis=1)).tolist()
    if end < len(frame):
        table.notes = (f"Skipped the remarks or totals below the last subject of {name!r}.",)
    return table
