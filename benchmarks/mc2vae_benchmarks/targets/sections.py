"""Run the chosen sections: their grids as one plan, and then each one's tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mc2vae_benchmarks.grid.plan import Run
from mc2vae_benchmarks.grid.provenance import versions_in_words
from mc2vae_benchmarks.grid.runner import run_plan
from mc2vae_benchmarks.reporting import tables
from mc2vae_benchmarks.reporting.outputs import Outputs, publish
from mc2vae_benchmarks.reporting.pages import read_page
from mc2vae_benchmarks.targets import cycles, designs, honesty, real, rough, textbook
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.spelling import unknown_name


class TargetSection(NamedTuple):
    report: Callable[[AccuracyProtocol, pd.DataFrame], Outputs]
    #: Its share of the grid. A section that reads more than graphs fits in `report` instead.
    runs: Callable[[AccuracyProtocol], Iterable[Run]] = lambda _: ()
    needs_data: bool = False


SECTIONS = {
    "real": TargetSection(real.report, real.runs, needs_data=True),
    "cycles": TargetSection(cycles.report, needs_data=True),
    "designs": TargetSection(designs.report, designs.runs, needs_data=True),
    "rough": TargetSection(rough.report, rough.runs),
    "calibration": TargetSection(honesty.report),
    "textbook": TargetSection(textbook.report, textbook.runs),
}


def measure_targets(
    protocol: AccuracyProtocol, names: Sequence[str], out: Path, pages: Sequence[Path], jobs: int
) -> None:
    """Print the named sections, or all, and then what was not run and why."""
    for name in names:
        if name not in SECTIONS:
            raise unknown_name("section", name, list(SECTIONS))
    if protocol.data and not any(protocol.data.glob("*/data.csv")):
        raise InputError(f"No folder in {protocol.data} holds a data.csv.")
    for page in pages:
        read_page(page)
    chosen = {name: part for name, part in SECTIONS.items() if name in names or not names}
    skipped = {n: "It needs --data." for n in chosen if chosen[n].needs_data and not protocol.data}
    chosen = {name: part for name, part in chosen.items() if name not in skipped}

    runs = {run.key: run for part in chosen.values() for run in part.runs(protocol)}
    results = run_plan(list(runs.values()), out, jobs=jobs, scheduler=None, redo=True)

    def attempt(name: str) -> Outputs:
        try:
            return chosen[name].report(protocol, results)
        except InputError as error:  # such as a method that refuses the data
            skipped[name] = str(error)
            return Outputs({}, {}, {})

    publish([partial(attempt, name) for name in chosen], out, pages)
    publish([partial(_shortfalls, protocol, results, skipped)], out, pages)


def _shortfalls(
    protocol: AccuracyProtocol, results: pd.DataFrame, skipped: dict[str, str]
) -> Outputs:
    failed = tables.failures(results)
    rows = [(f"{row.scenario}, by {row.method}", row.reason) for row in failed.itertuples()]
    rows += [(f"section {name}", reason) for name, reason in skipped.items()]
    if protocol.data:
        absent = [name for name in (*real.THE_TEN, "light_tunnel") if not protocol.folder(name)]
        rows += [(name, "It is not in --data.") for name in absent]
    seeds = f"{protocol.seeds.start} to {protocol.seeds.stop - 1}"
    settings = {"method": protocol.method, "seeds": seeds, "versions": versions_in_words()}
    summaries = {
        "not-run": pd.DataFrame(rows, columns=["what", "reason"]),
        "settings": pd.DataFrame([settings]),
    }
    return Outputs({}, summaries, {})
