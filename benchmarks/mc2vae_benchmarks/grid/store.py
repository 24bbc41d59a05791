"""`results.csv`: a row a run, added as each one finishes."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.metrics import Claims, Comparison

KEY = ["method", "scenario", "seed"]
_TEXT = ["status", "reason", "method_digest", "scenario_digest", "versions"]
_NUMBERS = [
    *(field.name for field in (*fields(Comparison), *fields(Claims))),
    *("lagged_found", "lagged_false"),
    *("unorientable", "adjustment_distance", "latent_recovery", "edges", "n"),
    *("seconds", "time_limit"),
]
COLUMNS = [*KEY, *_NUMBERS, *_TEXT]

Row = Mapping[str, Any]


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "results.csv"

    def rows(self) -> dict[tuple[str, str, int], dict[str, str]]:
        """Return the saved rows by their key. A last line that a kill cut short is left out."""
        if not self.path.exists():
            return {}
        try:
            whole_lines = self.path.read_bytes().rpartition(b"\n")[0].decode("utf-8-sig")
            reader = csv.DictReader(io.StringIO(whole_lines))
            if not {*KEY, *_TEXT} <= set(reader.fieldnames or ()) <= set(COLUMNS):
                raise ValueError("it has other columns")
            return {(row["method"], row["scenario"], int(row["seed"])): row for row in reader}
        except (OSError, TypeError, ValueError, csv.Error) as error:
            raise InputError(
                f"{self.path} is not a table of benchmark runs ({error}). Choose another folder."
            ) from error

    def replace(self, rows: Iterable[Row]) -> None:
        with atomic_path(self.path) as path, path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)

    def append(self, row: Row) -> None:
        with self.path.open("a", encoding="utf-8", newline="") as file:
            csv.DictWriter(file, COLUMNS, lineterminator="\n").writerow(row)


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """Return rows with numbers as numbers. `read_csv` would take the scenario `null` for a gap."""
    table = pd.DataFrame(list(rows), columns=COLUMNS)
    table[["seed", *_NUMBERS]] = table[["seed", *_NUMBERS]].apply(pd.to_numeric, errors="coerce")
    return table
