"""A real Dask cluster on loopback, one of whose workers is killed while it has work."""

import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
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
    with LocalCluster(n_workers=1, **settings) as started, Client(started, set_as_default=False):
        yield started


def with_a_worker_killed(cluster, work, midway):
    """Return the result of `work`. The worker's nanny replaces it once it is killed."""
    (nanny,) = cluster.workers.values()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not midway():
            assert not running.done(), running.result()
            time.sleep(0.005)
        worker = psutil.Process(nanny.pid)
        children = worker.children()
        worker.kill()
        result = running.result()
    assert nanny.pid != worker.pid
    assert all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    return result


def test_a_grid_gives_the_local_results(cluster, tmp_path):
    runs = plan({"methods": "mc2vae", "scenarios": SCENARIO, "seeds": 12}, None, None)
    saved = tmp_path / "results.csv"
    table = with_a_worker_killed(
        cluster,
        lambda: run_plan(runs, tmp_path, jobs=-1, scheduler=cluster.scheduler_address, redo=False),
        midway=lambda: saved.exists() and saved.read_text().count("\n") > 2,
    )
    assert list(table["seed"]) == list(range(12))
    for row in table.to_dict("records"):
        problem = Scenario.parse(SCENARIO).problem(row["seed"])
        local = discover(**problem.inputs, seed=row["seed"])
        expected = score("mc2vae", local.graph, local.latents, problem.reference)
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_bootstrap_gives_the_local_results(cluster):
    data = make(SCENARIO, 0).data

    def bootstrap():
        with on_cluster(cluster.scheduler_address):
            return discover(data, bootstrap=12)

    def busy():
        return any(worker.processing for worker in list(cluster.scheduler.workers.values()))

    remote = with_a_worker_killed(cluster, bootstrap, busy)
    pd.testing.assert_frame_equal(remote.edges, discover(data, bootstrap=12, n_jobs=1).edges)
