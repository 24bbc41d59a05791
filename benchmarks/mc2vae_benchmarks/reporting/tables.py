"""Summaries as tables of text, for the terminal and for Markdown."""

import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mc2vae_benchmarks.reporting.statistics import closest_peers
from mc2vae_plugin.text import decimal, percent, printable

Row = Mapping[Hashable, Any]


def with_margin(mean: float, margin: float, sign: str = "") -> str:
    if np.isnan(mean):
        return ""
    return f"{mean:{sign}z.1f}" + ("" if np.isnan(margin) else f" ± {margin:.1f}")


def significant(value: float) -> str:
    """Return two significant digits, without an exponent."""
    if np.isnan(value):
        return ""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def shd_cell(row: Row) -> str:
    failed = f" ({row['failed']} failed)" if row["failed"] else ""
    unscored = np.isnan(row["shd"]) and row["failed"] < row["runs"]
    value = f"{row['edges']:.0f} edges" if unscored else with_margin(row["shd"], row["shd_margin"])
    return (value + failed).strip()


def by_run(summary: pd.DataFrame, reference: str) -> pd.DataFrame:
    """A row for each scenario and method."""
    return pd.DataFrame(
        {
            "scenario": row["scenario"],
            "method": row["method"],
            "SHD": shd_cell(row),
            f"minus {reference}": with_margin(row["difference"], row["difference_margin"], "+"),
            "F1": decimal(row["f1"]),
            "guessed": percent(row["unsupported_share"]),
            "seconds": significant(row["seconds"]),
        }
        for row in summary.to_dict("records")
    )


def by_method(summary: pd.DataFrame, cell: Callable[[Row], str]) -> pd.DataFrame:
    """A row a scenario and a column a method. Rows with nothing to show are left out."""
    rows: dict[str, dict[str, str]] = {}
    for row in summary.to_dict("records"):
        if text := cell(row):
            rows.setdefault(row["scenario"], {"scenario": row["scenario"]})[row["method"]] = text
    columns = ["scenario", *summary["method"].unique()]
    return pd.DataFrame(list(rows.values()), columns=columns).fillna("")


def verdicts(summary: pd.DataFrame, reference: str) -> pd.DataFrame:
    """The reference method against each scenario's hardest peer."""
    own = summary[summary["method"] == reference].to_dict("records")
    scores = {row["scenario"]: shd_cell(row) for row in own}
    return pd.DataFrame(
        {
            "scenario": row["scenario"],
            reference: scores[row["scenario"]],
            "hardest peer": row["method"],
            "its SHD": shd_cell(row),
            "paired difference": with_margin(row["difference"], row["difference_margin"], "+"),
            "seeds": row["pairs"],
            "verdict": row["verdict"] or "one run",
        }
        for row in closest_peers(summary).to_dict("records")
    )


def failures(results: pd.DataFrame) -> pd.DataFrame:
    """How many runs did not finish, with the first reason for each method, scenario and status."""
    failed = results[results["status"] != "ok"].groupby(
        ["method", "scenario", "status"], sort=False
    )
    return failed.agg(runs=("seed", "size"), reason=("reason", "first")).reset_index()


def markdown(table: pd.DataFrame) -> str:
    if table.empty:
        return "None."
    header, *rows = ([_escaped(cell) for cell in row] for row in [table.columns, *table.to_numpy()])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def show(table: pd.DataFrame, caption: str = "", *, title: str = "") -> None:
    """Print a table, grouped by its first column."""
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in table.columns:
        shown.add_column(Text(printable(name)), overflow="fold")
    previous = None
    for group, *cells in table.to_numpy():
        shown.add_row(*(Text(printable(c)) for c in ["" if group == previous else group, *cells]))
        previous = group
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a file or a pipe has no edge to fold at
    console.print(*filter(None, [Text(title, "bold"), shown, Text(caption)]))


def _escaped(cell: object) -> str:
    return re.sub(r"([\\`*|<>\[\]])", r"\\\1", printable(cell))
