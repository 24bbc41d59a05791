"""What every registered method must do. A new entry point inherits these tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import Knowledge, discover, load
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.neural.trainer import Schedule
from mc2vae_plugin.methods.causalvae import graph as concept_graph
from mc2vae_plugin.methods.causalvae import supervision
from mc2vae_plugin.metrics import compare
from mc2vae_plugin.registry import available_methods, find_method

SHORT_TRAINING = {"mc2vae-paper": {"epochs": 10}}
TAKES_NO_SEED = {"flop"}
NEEDS_VISITS = {"lagged-pc"}  # see test_designs.py
METHODS = [name for name in available_methods() if name not in NEEDS_VISITS]

pytestmark = pytest.mark.parametrize("method", METHODS, scope="module")


@pytest.fixture(scope="module", autouse=True)
def short_schedules():
    """The contract says nothing about accuracy, so CausalVAE may stop after a few steps."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (supervision, concept_graph):
            for name, value in vars(module).items():
                if isinstance(value, Schedule):
                    patch.setattr(module, name, replace(value, rounds=1, steps=5))
        yield


@pytest.fixture(scope="module")
def study(draw):
    return draw(n=200, noise=0.3, skewed=True)


@pytest.fixture(scope="module")
def run(method, study):
    def fit(data=study.data, **options):
        options = SHORT_TRAINING.get(method, {}) | options
        if "labels" in find_method(method).options:  # its nodes are the labelled concepts
            data, options["labels"] = {"all": pd.concat(data.values(), axis=1)}, study.latents
        return discover(data, method=method, **options)

    return fit


@pytest.fixture(scope="module")
def result(run):
    return run()


def test_result_is_named_and_consistent(method, result, study):
    graph, edges = result.graph, result.edges
    assert result.method == method
    assert graph.nodes == list(study.data)
    assert set(np.unique(graph.adjacency)) <= {0, 1}
    assert not graph.adjacency.diagonal().any()
    listed = set(zip(edges["source"], edges["target"], edges["directed"], strict=True))
    assert listed == {(*e, True) for e in graph.directed_edges} | {
        (*e, False) for e in graph.undirected_edges
    }
    assert np.isfinite(edges["weight"]).all()
    assert compare(result, graph).shd == 0


def test_latents_have_a_row_a_subject(result, study):
    assert result.latents.index.equals(study.latents.index)
    assert set(study.data) <= set(result.latents)
    assert np.isfinite(result.latents).all(axis=None)


def test_a_second_run_repeats_the_first_and_changes_nothing_else(
    method, run, result, study, process_state, capfd
):
    data, before = {name: x.copy() for name, x in study.data.items()}, process_state()
    again = run(data)
    assert process_state() == before
    assert capfd.readouterr() == ("", "")
    assert all(data[name].equals(study.data[name]) for name in data)
    pd.testing.assert_frame_equal(again.latents, result.latents)
    assert again.graph == result.graph or method in TAKES_NO_SEED


def test_gaps_drop_no_subject(run, study):
    rng = np.random.default_rng(0)
    data = {name: x.mask(rng.random(x.shape) < 0.05) for name, x in study.data.items()}
    data["tau"].iloc[:40] = np.nan
    latents = run(data).latents
    assert len(latents) == 200
    assert np.isfinite(latents).all(axis=None)


def test_knowledge_is_honoured_or_refused(method, run):
    knowledge = Knowledge(
        tiers=[["memory"], ["tau"]],
        required=[("genes", "sleep")],
        forbidden=[("amyloid", "tau"), ("tau", "amyloid")],
    )
    if "knowledge" not in find_method(method).parameters:
        with pytest.raises(InputError, match="cannot honour knowledge"):
            run(knowledge=knowledge)
        return
    graph = run(knowledge=knowledge).graph
    assert ("genes", "sleep") in graph.directed_edges
    assert not set(graph.to_networkx().edges) & {("tau", "memory"), *knowledge.forbidden}


def test_a_misspelt_option_is_refused(run):
    with pytest.raises(InputError, match="alhpa"):
        run(alhpa=0.1)


def test_result_survives_saving(result, tmp_path):
    result.save(tmp_path / "result")
    loaded = load(tmp_path / "result")
    assert loaded.graph == result.graph
    pd.testing.assert_frame_equal(loaded.edges, result.edges)
