import importlib

import pytest
from distributed import LocalCluster
from joblib import Parallel, delayed

from mc2vae_plugin import FitError
from mc2vae_plugin.cluster import on_cluster


@pytest.fixture(scope="module")
def cluster():
    # With one thread in all, joblib would keep the work in this process.
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as local:
        yield local


class NeedsAnAbsentModule:
    def __reduce__(self):
        return importlib.import_module, ("not_on_the_cluster",)


def test_a_bootstrap_on_a_cluster_equals_the_local_one(cluster, study, run):
    line = "discover data.csv --channels channels.json --json --bootstrap 4"
    local = run(f"{line} --jobs 1").stdout
    assert run(f"{line} --scheduler {cluster.scheduler_address}").stdout == local
    assert any(worker.state.executed_count for worker in cluster.workers.values())
    assert "support" in local


def test_a_task_that_the_cluster_cannot_load_is_an_error_and_no_hang(cluster):
    with on_cluster(cluster.scheduler_address), pytest.raises(FitError, match="this package"):
        Parallel(-1, timeout=60)(delayed(str)(NeedsAnAbsentModule()) for _ in range(2))


def test_a_malformed_address_is_bad_input(study, run):
    outcome = run("discover data.csv --bootstrap 4 --scheduler nonsense://", code=2)
    assert "No Dask scheduler" in outcome.stderr
