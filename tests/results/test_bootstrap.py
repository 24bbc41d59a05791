import multiprocessing
from itertools import islice

import joblib
import numpy as np
import pytest

from mc2vae_plugin import FitError, Graph, InputError, discover
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.methods import bootstrap
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.results.supports import near_misses


@pytest.fixture(scope="module")
def fragile(simulate):
    """A study with a strong edge and a weak one, and its support from a single worker."""
    data = simulate({"a": {}, "b": {}, "c": {"a": 0.7, "b": 0.2}}, n=400).data
    support = discover(data, bootstrap=24, n_jobs=1).fit.supports
    assert 0 < support.link[1, 2] < 1
    return data, support


def same(one, other):
    return np.allclose(one, other, rtol=0, atol=1e-6)


def support_of(function, count):
    cohort, _ = read_study(np.random.default_rng(0).normal(size=(100, 3)))
    return bootstrap.refit(lambda cohort, seed: function(cohort), cohort, 0, count, 1)


def test_support_counts_edges_and_arrows():
    forward = [[0, 1, 0], [0, 0, 0], [0, 0, 0]]
    line = [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    back = [[0, 0, 0], [1, 0, 0], [1, 0, 0]]
    script = iter([forward, forward, line, back, np.zeros((3, 3))])
    support = support_of(lambda cohort: Fit(Graph("abc", next(script)), np.zeros((0, 3))), 5)
    link, direction, _ = supports = support.posterior.supports
    assert (link[0, 1], direction[0, 1], direction[1, 0]) == pytest.approx((0.8, 0.4, 0.2))
    near = near_misses(Graph("abc", forward), supports)
    assert near.to_numpy().tolist() == [["c", "a", 0.2, 0.2, 0]]


def test_no_subject_is_used_twice_in_a_refit():
    drawn = []

    def record(cohort):
        drawn.append(cohort.index)
        return Fit(Graph("abc", np.zeros((3, 3))), np.zeros((0, 3)))

    support_of(record, 50)
    assert all(index.is_unique for index in drawn)
    assert np.mean([len(index) for index in drawn]) == pytest.approx(100 * (1 - 0.99**100), abs=2)


def test_failed_refits_are_counted_aloud():
    def failing(failures):
        script = iter(range(10))

        def fit(cohort):
            if next(script) < failures:
                raise InputError("Too few subjects.")
            return Fit(Graph("abc", np.triu(np.ones((3, 3)), 1)), np.zeros((0, 3)))

        return fit

    support = support_of(failing(2), 10)
    assert support.finished == 8 and support.posterior.supports.link[0, 1] == 1
    assert support.notes == ("2 of 10 bootstrap refits failed: Too few subjects.",)
    with pytest.raises(FitError, match="6 of 10"):
        support_of(failing(6), 10)


@pytest.mark.parametrize("method", ["mc2vae", "pc"])
def test_true_edges_and_arrows_have_support(funnel, method):
    result = discover(funnel[0].data, method=method, bootstrap=10)
    edges = result.edges.set_index(["source", "target"]).loc[[("a", "c"), ("b", "c")]]
    assert np.allclose(edges["support"], 1) and (edges["direction_support"] >= 0.8).all()
    assert result.bootstrap == 10
    assert result.graph == discover(funnel[0].data, method=method).graph


def test_wide_independent_channels_get_no_support():
    rng = np.random.default_rng(0)
    factors = {name: rng.normal(size=(120, 1)) for name in "abc"}
    data = {
        k: f @ rng.normal(size=(1, 400)) + rng.normal(size=(120, 400)) for k, f in factors.items()
    }
    assert discover(data, bootstrap=10).pairs["support"].max() <= 0.1


@pytest.mark.filterwarnings("ignore:.*have been cancelled")
def test_worker_processes_agree_and_an_interrupt_stops_them(fragile, monkeypatch):
    data, expected = fragile
    with joblib.parallel_config(backend="threading"):
        assert same(discover(data, bootstrap=24, n_jobs=3).fit.supports, expected)
    others = set(multiprocessing.active_children())
    workers = set()

    def interrupted(steps, *_):
        yield from islice(steps, 2)
        workers.update(set(multiprocessing.active_children()) - others)
        raise KeyboardInterrupt

    with joblib.parallel_config(backend="loky"):
        assert same(discover(data, bootstrap=24, n_jobs=2).fit.supports, expected)
        monkeypatch.setattr(bootstrap, "track", interrupted)
        with pytest.raises(KeyboardInterrupt):
            discover(data, bootstrap=10000, n_jobs=2)
    assert workers and not any(worker.is_alive() for worker in workers)
