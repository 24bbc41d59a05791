"""Run a plan in parallel, resuming from what is saved."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from mc2vae_benchmarks.grid.plan import Run
from mc2vae_benchmarks.grid.provenance import method_digests, scenario_digests, versions
from mc2vae_benchmarks.grid.store import KEY, Store, as_table
from mc2vae_benchmarks.grid.workers import Workers
from mc2vae_plugin.cluster import on_cluster
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.progress import track

_REASON_LENGTH = 500


def run_plan(
    runs: list[Run], out: Path, *, jobs: int, scheduler: str | None, redo: bool
) -> pd.DataFrame:
    """Do the runs that `out/results.csv` lacks, and return the rows of all of `runs`."""
    if jobs == 0:
        raise InputError("jobs must be a number of processes, or -1 for one a core.")
    store = Store(out)
    digests = {
        "method": method_digests(run.method for run in runs),
        "scenario": scenario_digests(run.scenario for run in runs),
    }
    saved = _still_valid(store, digests, redo)
    # Seed by seed, so that an interrupted grid has every method on the same data.
    pending = sorted((r for r in runs if _is_due(r, saved.get(r.key), redo)), key=lambda r: r.seed)

    with on_cluster(scheduler), closing(Workers()) as workers, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*tasks .*", UserWarning, "joblib")  # on an interrupt
        due = {run.key for run in pending}
        store.replace(row for key, row in saved.items() if key not in due)
        # The work is done in `workers`, so threads are enough to wait for it.
        parallel = Parallel(jobs, prefer="threads", batch_size=1, return_as="generator_unordered")
        with closing(parallel(delayed(_attempt)(run, workers) for run in pending)) as rows:
            for row in track(rows, "Runs", len(pending)):
                store.append(row | {f"{axis}_digest": digests[axis][row[axis]] for axis in digests})

    saved = store.rows()
    planned = [saved.pop(run.key) for run in runs]
    store.replace([*saved.values(), *planned])
    return as_table(planned)


def _attempt(run: Run, workers: Workers) -> dict[str, Any]:
    reply = workers.run(
        method=run.method, scenario=run.scenario.address, seed=run.seed, time_limit=run.time_limit
    )
    words = " ".join(reply.get("reason", "").split())  # one line a row
    reason = "".join(filter(str.isprintable, words))[:_REASON_LENGTH]
    known = dict(zip(KEY, run.key, strict=True), time_limit=run.time_limit, versions=versions())
    return known | reply | {"reason": reason}


def _still_valid(
    store: Store, digests: dict[str, dict[str, str]], redo: bool
) -> dict[tuple[str, str, int], dict[str, str]]:
    """Return the saved rows. Those made by other code or data are refused, or dropped by `redo`."""
    saved = store.rows()
    valid, changed = dict(saved), set()
    for key, row in saved.items():
        for axis, current in digests.items():
            if row[axis] in current and current[row[axis]] != row[f"{axis}_digest"]:
                valid.pop(key, None)
                changed.add(f"{axis} {row[axis]}")
    if changed and not redo:
        raise InputError(
            f"{store.path} holds {len(saved) - len(valid)} runs made with other code, data or "
            f"library versions ({', '.join(sorted(changed)[:5])}). Choose another folder, or "
            "pass --redo to replace them."
        )
    return valid


def _is_due(run: Run, row: dict[str, str] | None, redo: bool) -> bool:
    if row is None:
        return True
    if row["status"] == "ok":
        return float(row["seconds"]) > run.time_limit
    return redo or (row["status"] == "timeout" and float(row["time_limit"]) != run.time_limit)
