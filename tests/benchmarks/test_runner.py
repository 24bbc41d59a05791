import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

from mc2vae_benchmarks.cli import main
from mc2vae_benchmarks.grid.plan import plan
from mc2vae_benchmarks.grid.runner import run_plan
from mc2vae_benchmarks.grid.store import Store
from mc2vae_benchmarks.grid.workers import Workers
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.structure import order_search

COMMAND = [sys.executable, "-c", "from mc2vae_benchmarks.cli import main; main()"]


@pytest.fixture
def attempt(plugin, tmp_path, monkeypatch):
    """Run a grid without processes, and return the (method, seed) of each run that it needed."""
    asked = []

    def reply(_, method, seed, **request):
        asked.append((method, seed))
        status = {"stuck": "timeout", "broken": "failed"}.get(method, "ok")
        return {"status": status, "shd": seed, "seconds": 0.1}

    def run(redo=False, **settings):
        asked.clear()
        runs = plan({"scenarios": "null", "seeds": 1} | settings, None, None)
        table = run_plan(runs, tmp_path / "out", jobs=2, scheduler=None, redo=redo)
        assert len(table) == len(runs)
        return sorted(asked)

    monkeypatch.setattr(Workers, "run", reply)
    return run


def test_an_interrupted_grid_keeps_its_rows_leaves_no_worker_and_resumes(plugin, tmp_path):
    out = tmp_path / "out"
    arguments = ["run", "--methods", "empty,broken,stuck", "--scenarios", "few:n=100"]
    arguments += ["--seeds", "1", "--jobs", "1", "--out", str(out)]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE) as process:
        try:
            while len(Store(out).rows()) < 2 and process.poll() is None:
                time.sleep(0.1)
            workers = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert workers and not any(worker.is_running() for worker in workers)
    earlier = (out / "results.csv").read_text()

    resumed = CliRunner().invoke(main, [*arguments, "--time-limit", "1.4"])
    assert resumed.exit_code == 0 and "ArithmeticError: first line second line" in resumed.output
    # `empty` stands although its first call outlasts this limit: warming up was not counted.
    assert (out / "results.csv").read_text().startswith(earlier)
    table = pd.read_csv(out / "results.csv")
    assert list(table["status"]) == ["ok", "failed", "timeout"]
    assert (table.loc[0, "shd"], table.loc[0, "recall"]) == (15, 0)
    assert (out / "shd_by_scenario.png").exists()


def test_only_absent_runs_are_done_and_a_torn_row_is_absent(attempt, tmp_path):
    assert attempt(methods="empty", seeds=2) == [("empty", 0), ("empty", 1)]
    path = tmp_path / "out/results.csv"
    path.write_bytes(path.read_bytes()[:-20])
    assert attempt(methods="empty", seeds=3) == [("empty", 1), ("empty", 2)]
    assert attempt(methods="broken") == [("broken", 0)]
    assert len(Store(path.parent).rows()) == 4


def test_failures_stand_until_the_limit_changes_or_redo_is_given(attempt):
    attempt(methods="empty,broken,stuck")
    assert attempt(methods="empty,broken,stuck") == []
    assert attempt(methods="empty,broken,stuck", time_limit=900) == [("stuck", 0)]
    assert attempt(methods="empty,broken", redo=True) == [("broken", 0)]


def test_results_of_edited_code_are_never_mixed_with_new_ones(attempt, plugin, tmp_path):
    attempt(methods="empty,pc", seeds=2)
    plugin.write_text(plugin.read_text() + "# edited\n")
    with pytest.raises(InputError, match=r"2 runs .*\(method empty\)"):
        attempt(methods="empty,pc", seeds=3)
    assert attempt(methods="empty,pc", redo=True) == [("empty", 0)]
    assert ("empty", "null", 1) not in Store(tmp_path / "out").rows()


def test_a_baseline_is_outdated_by_the_core_code_that_it_borrows(attempt, tmp_path, monkeypatch):
    attempt(methods="mimbuild")
    (edited := tmp_path / "order_search.py").write_text("# edited\n")
    monkeypatch.setattr(order_search.__spec__, "origin", str(edited))
    with pytest.raises(InputError, match="method mimbuild"):
        attempt(methods="mimbuild")


def test_results_of_changed_data_are_never_mixed_with_new_ones(attempt, tmp_path):
    make("few:n=20", 0).write(folder := tmp_path / "survey")
    attempt(methods="empty", scenarios=[folder])
    make("few:n=20", 1).write(folder)
    with pytest.raises(InputError, match="scenario survey"):
        attempt(methods="empty", scenarios=[folder])


def test_someone_elses_results_file_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("patient,outcome\n1,well\n")
    refused = CliRunner().invoke(main, ["run", "--out", str(tmp_path)])
    assert refused.exit_code == 2 and "another folder" in refused.output
    assert (tmp_path / "results.csv").read_text() == "patient,outcome\n1,well\n"


def test_help_imports_nothing_heavy():
    code = "import sys, mc2vae_benchmarks.cli; print({'torch', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
