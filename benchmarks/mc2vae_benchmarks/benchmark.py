"""A whole benchmark in one call."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_benchmarks.grid.plan import plan
from mc2vae_benchmarks.grid.runner import run_plan
from mc2vae_benchmarks.reporting.pages import read_page
from mc2vae_benchmarks.reporting.report import write_report

Place = str | PathLike[str]


def run(
    methods: str | Sequence[str] | None = None,
    scenarios: str | Sequence[Place] | None = None,
    seeds: int | None = None,
    out: Place = "benchmark-results",
    *,
    first_seed: int | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    time_limit: float | None = None,
    config: Place | None = None,
    data: Place | None = None,
    jobs: int = -1,
    scheduler: str | None = None,
    redo: bool = False,
    pages: Sequence[Place] = (),
) -> pd.DataFrame:
    """Run every method on every scenario for each seed, and return a row a run.

    Rows are saved in `out/results.csv` as they finish, and runs that are already there are not
    repeated. `out` also gets a summary and pictures. The arguments are those of
    `mc2vae-bench run`; one left at None takes its value from `config`, or else the default.
    """
    settings = {
        "methods": methods,
        "scenarios": scenarios,
        "seeds": seeds,
        "first_seed": first_seed,
        "sweep": sweep,
        "time_limit": time_limit,
    }
    runs = plan(settings, Path(config) if config else None, Path(data) if data else None)
    filled, folder = [Path(page) for page in pages], Path(out).expanduser()
    for page in filled:
        read_page(page)  # refuse a wrong page now, not after the runs
    results = run_plan(runs, folder, jobs=jobs, scheduler=scheduler, redo=redo)
    write_report(results, folder, filled)
    return results
