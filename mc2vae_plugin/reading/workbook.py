"""Read the sheets of a workbook."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.grid import Grid
from mc2vae_plugin.reading.numbers import decimal_mark, is_number
from mc2vae_plugin.reading.table import GLANCE, Table


def read_workbook(path: Path, ids: Sequence[object]) -> Table | dict[str, Table]:
    """Return the sheets that hold data. The first one's notes name each of the others."""
    tables, skipped = {}, {}
    try:
        with CalamineWorkbook.from_path(path) as book:
            for name, visible in ((sheet.name, sheet.visible) for sheet in book.sheets_metadata):
                if visible != SheetVisibleEnum.Visible:
                    skipped[name] = "hidden"
                elif rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python():
                    tables[name] = _table(rows, f"{path.name}, sheet {name}", ids)
                else:
                    skipped[name] = "empty"
    except CalamineError as error:
        raise ValueError(str(error)) from error
    if not tables:
        raise ValueError("it is empty")
    labels = {str(label) for table in tables.values() for label in table.labels}
    tests: dict[str, Callable[[Table], Any]] = {
        "a code book": lambda t: t.labels and 2 * t.column(0).isin(labels).sum() > t.length,
        "without numbers or ids": lambda t: not (t.row_labels or _has_numbers(t)),
        f"under {MIN_SUBJECTS} rows": lambda t: t.length < MIN_SUBJECTS,
    }
    for reason, test in tests.items():
        passing = {name: table for name, table in tables.items() if not test(table)} or tables
        skipped |= {name: reason for name in tables if name not in passing}
        tables = passing
    first = next(iter(tables.values()))
    for name, reason in skipped.items():
        first.notes += (f"Skipped sheet {name!r} of {path.name!r}, which is {reason}.",)
    return tables if len(tables) > 1 else first


def _table(rows: list[list[Any]], name: str, ids: Sequence[object]) -> Table:
    filled = np.array([any(map(cell_text, row)) for row in rows])
    grid = Grid(lambda i: list(map(cell_text, rows[i])), filled, name)
    cells = np.array(rows, dtype=object)[grid.start : grid.stop]
    cells[cells == ""] = np.nan
    frame = pd.DataFrame(cells).infer_objects()
    for j in grid.id_columns(ids):
        frame[j] = frame[j].map(cell_text, na_action="ignore")
    decimal = decimal_mark(cells[:GLANCE].flat)
    return grid.table(frame, ~filled[grid.start : grid.stop], decimal)


def _has_numbers(table: Table) -> bool:
    cells = (table.column(j).dropna().iloc[:GLANCE] for j in range(len(table.labels)))
    return any(is_number(cell) for column in cells for cell in column)
