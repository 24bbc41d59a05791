"""A real Dask cluster on loopback, one of whose workers is killed while it has work."""

import threading
import time
from concurrent.futures import Future

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

from mc2vae_benchmarks.grid.plan import plan
from mc2vae_benchmarks.grid.runner import run_plan
from mc2vae_benchmarks.grid.scoring import score
from mc2vae_benchmarks.scenarios import Scenario, make
from mc2vae_plugin import discover
from mc2vae_plugin.cluster import on_cluster

SCENARIO = "noisy:channels=5:n=300"


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as started:
        yield started


def in_background(work):
    """Use a daemon thread, so that a hang fails the test instead of holding the suite."""
    future = Future()

    def run():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def busy_workers(cluster):
    return [state.name for state in list(cluster.scheduler.workers.values()) if state.processing]


def with_a_worker_killed(cluster, work, midway):
    """Return the result of `work`. The worker's nanny replaces it once it is killed."""
    cluster.wait_for_workers(2)  # with one thread in all, joblib would not use the cluster
    deadline = time.monotonic() + 300
    running = in_background(work)
    while not (midway() and (busy := busy_workers(cluster))):
        assert not running.done(), running.result()
        assert time.monotonic() < deadline, "no work reached the cluster"
        time.sleep(0.005)
    nanny = cluster.workers[busy[0]]
    worker = psutil.Process(nanny.pid)
    children = worker.children()
    worker.kill()
    result = running.result(timeout=300)
    assert all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    return result


def test_a_grid_gives_the_local_results(cluster, tmp_path):
    runs = plan({"methods": "mc2vae", "scenarios": SCENARIO, "seeds": 30}, None, None)
    saved = tmp_path / "results.csv"
    table = with_a_worker_killed(
        cluster,
        lambda: run_plan(runs, tmp_path, jobs=-1, scheduler=cluster.scheduler_address, redo=False),
        midway=lambda: saved.exists() and saved.read_text().count("\n") > 2,
    )
    assert list(table["seed"]) == list(range(30))
    for row in table.to_dict("records"):
        dataset = Scenario.parse(SCENARIO).dataset(row["seed"])
        local = discover(**dataset.inputs, seed=row["seed"])
        expected = score("mc2vae", local.graph, local.latents, dataset.reference)
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_bootstrap_gives_the_local_results(cluster):
    data = make(SCENARIO, 0).data

    def bootstrap():
        with on_cluster(cluster.scheduler_address):
            return discover(data, bootstrap=12)

    remote = with_a_worker_killed(cluster, bootstrap, midway=lambda: True)
    pd.testing.assert_frame_equal(remote.edges, discover(data, bootstrap=12, n_jobs=1).edges)
