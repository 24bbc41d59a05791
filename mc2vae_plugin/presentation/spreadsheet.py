"""CSV in which a user's text stays text when a spreadsheet opens it."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

# A cell that starts like a formula. Bare signs, as in a "+"/"-" column, and numbers are none.
_FORMULA = re.compile(r"(?![+-]+\Z|[+-]\d*[.,]?\d+\Z)\s*[=+\-@]")


def write_csv(table: pd.DataFrame, target: Path | TextIO, index: bool = True) -> None:
    """Write `table`, with an apostrophe before any text that would be run as a formula."""
    if index:
        names = [name or "subject" for name in table.index.names]
        table = table.rename_axis(names).reset_index(allow_duplicates=True)
    table = table.rename(columns=_as_text)
    for place, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(place, table.iloc[:, place].map(_as_text).array)
    table.to_csv(target, index=False, lineterminator="\n")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
