"""Run the chosen speed cases one at a time, and tabulate them."""

import os
import platform
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from mc2vae_benchmarks.grid.provenance import versions_in_words
from mc2vae_benchmarks.isolation.processes import Child
from mc2vae_benchmarks.reporting import pages, tables
from mc2vae_benchmarks.speed.cases import Case, all_cases
from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.progress import track
from mc2vae_plugin.spelling import unknown_name

_MEASURER = "mc2vae_benchmarks.speed.measuring"
_NUMBERS = ("seconds", "peer_seconds", "megabytes", "peer_megabytes")
LEGEND = (
    "Ratio: our seconds over the peer's. MB: the most memory that the call adds, ours / peer's."
)


def select(patterns: Sequence[str], data: Path | None = None) -> list[Case]:
    """Return the cases that match a pattern such as `read-*`, or all if there is no pattern."""
    cases = all_cases(data)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in cases):
            raise unknown_name("row", pattern, cases)
    return [c for c in cases.values() if any(fnmatchcase(c.name, p) for p in patterns or ["*"])]


def time_cases(cases: Sequence[Case], out: Path, data: Path | None = None) -> pd.DataFrame:
    """Return a row a case, and keep `out/speed.csv` up to date as they finish."""
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="mc2vae-speed-") as folder:
        child = Child(_MEASURER)
        try:
            for case in track(cases, "Timing"):
                if not child.alive:
                    child.stop()
                    child = Child(_MEASURER)
                where = {"folder": folder, "data": str(data.resolve()) if data else ""}
                rows.append(_row(case, child.ask(name=case.name, **where)))
                with atomic_path(out / "speed.csv") as path:
                    pd.DataFrame(rows).to_csv(path, index=False)
        finally:
            child.stop()
    return pd.DataFrame(rows)


def as_text(timings: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "row": row["row"],
            "input": row["input"],
            "seconds": tables.significant(row["seconds"]),
            "peer or floor": row["peer"],
            "its seconds": tables.significant(row["peer_seconds"]),
            "ratio": tables.significant(row["ratio"]),
            "MB": "" if row["reason"] else f"{row['megabytes']:.0f} / {row['peer_megabytes']:.0f}",
            "target": row["reason"]
            or (row["target"] and f"{row['target']}: {'met' if row['met'] else 'missed'}"),
        }
        for row in timings.to_dict("records")
    )


def fill_page(page: Path, timings: pd.DataFrame) -> None:
    text, has_target = as_text(timings), timings["target"] != ""
    by_command = timings["row"].str.endswith("-command")
    others = text if timings["reason"].any() else text.drop(columns="target")
    machine = (
        f"Measured on {platform.system()} {platform.machine()} with {os.cpu_count()} cores and "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB of memory; {versions_in_words()}."
    )
    sections = {
        "speed-targets": lambda: tables.markdown(text[has_target]),
        "speed-python": lambda: tables.markdown(others[~has_target & ~by_command]),
        "speed-command": lambda: tables.markdown(others[~has_target & by_command]),
        "speed-machine": lambda: machine,
    }
    pages.fill(page, sections)


def _row(case: Case, reply: dict[str, Any]) -> dict[str, Any]:
    numbers = {name: reply.get(name, float("nan")) for name in _NUMBERS}
    ratio = numbers["seconds"] / numbers["peer_seconds"]
    limits = {
        "ratio ≤ {}": (ratio, case.most_ratio),
        "≤ {} s": (numbers["seconds"], case.most_seconds),
        "≤ {} MB": (numbers["megabytes"], case.most_megabytes),
    }
    targets = {text.format(most): x <= most for text, (x, most) in limits.items() if most}
    return {
        "row": case.name,
        "input": case.ours.scenario,
        "peer": " + ".join(f"{w.times} × {w.name}" if w.times > 1 else w.name for w in case.peer),
        **numbers,
        "ratio": ratio,
        "target": ", ".join(targets),
        "met": all(targets.values()) if targets else None,
        "reason": reply.get("reason", ""),
    }
