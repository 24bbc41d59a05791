"""Read the sheets of a workbook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.grid import CellGrid
from mc2vae_plugin.reading.numbers import decimal_mark, is_number
from mc2vae_plugin.reading.table import GLANCE, FrameTable, Table


def read_workbook(path: Path, ids: Sequence[object]) -> dict[str, Table]:
    """Return the sheets that hold data. The first one's notes name each of the others."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {s.name: s.visible == SheetVisibleEnum.Visible for s in book.sheets_metadata}
            cells = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in filter(sheets.get, sheets)
            }
    except CalamineError as error:
        raise ValueError(str(error)) from error
    tables = {
        name: _table(rows, f"{path}, sheet {name}", ids) for name, rows in cells.items() if rows
    }
    if not tables:
        raise ValueError("it is empty")
    skipped = {n: "hidden" if n not in cells else "empty" for n in sheets if n not in tables}
    labels = {str(label) for table in tables.values() for label in table.labels}
    tests = {
        "a code book": lambda t: 2 * t.frame.iloc[:, :1].isin(labels).to_numpy().sum() > t.length,
        "without numbers or ids": lambda t: not (t.bookkeeping() or _has_numbers(t)),
        f"under {MIN_SUBJECTS} rows": lambda t: t.length < MIN_SUBJECTS,
    }
    for reason, test in tests.items():
        failing = [name for name, table in tables.items() if test(table)]  # type: ignore[no-untyped-call]
        for name in failing if len(failing) < len(tables) else ():
            skipped[name] = reason
            del tables[name]
    next(iter(tables.values())).notes += tuple(
        f"Skipped sheet {name!r} of {str(path)!r}, which is {why}." for name, why in skipped.items()
    )
    return dict(tables)


def _table(rows: list[list[Any]], name: str, ids: Sequence[object]) -> FrameTable:
    filled = np.array([any(map(cell_text, row)) for row in rows])
    grid = CellGrid(lambda i: list(map(cell_text, rows[i])), filled, name)
    cells = np.array(rows, dtype=object)[grid.start : grid.stop]
    cells[cells == ""] = np.nan
    frame = pd.DataFrame(cells).infer_objects()
    for j in grid.id_columns(ids):
        frame[j] = frame[j].map(cell_text, na_action="ignore")
    table = grid.table(frame, ~filled[grid.start : grid.stop])
    table.decimal = decimal_mark(x for x in cells[:GLANCE].flat if isinstance(x, str))
    return table


def _has_numbers(table: FrameTable) -> bool:
    cells = (table.column(j).dropna().iloc[:GLANCE] for j in range(len(table.labels)))
    return any(is_number(str(cell)) for column in cells for cell in column)
