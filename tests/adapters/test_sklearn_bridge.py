import sys

import numpy as np
import pytest
from pgmpy.base import DAG, PDAG
from pgmpy.metrics import SHD
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mc2vae_adapters import MC2VAE
from mc2vae_plugin import Knowledge
from mc2vae_plugin.errors import InputError, MissingExtraError
from mc2vae_plugin.graph import Graph


@pytest.fixture(scope="module")
def fitted(noisy):
    return MC2VAE("prefix").fit(noisy.table)


def test_the_graph_is_pgmpys(fitted, noisy):
    assert isinstance(fitted.causal_graph_, PDAG)
    truth = DAG(noisy.truth.directed_edges)
    assert SHD().evaluate(truth, fitted.causal_graph_.to_dag()) == 0
    assert fitted.adjacency_matrix_.loc["tau", "memory"] == 1
    assert fitted.adjacency_matrix_.loc["memory", "tau"] == 0
    assert list(fitted.feature_names_in_) == list(noisy.table)


def test_undirected_edges_and_isolated_nodes_reach_pgmpy(noisy):
    table = noisy.latents[["tau", "memory"]].assign(age=noisy.age["age"])
    graph = MC2VAE().fit(table).causal_graph_
    assert set(graph) == {"tau", "memory", "age"}
    assert [set(edge) for edge in graph.undirected_edges] == [{"tau", "memory"}]


def test_transform_encodes_new_subjects(fitted, noisy):
    rows = noisy.table.iloc[:50]
    assert fitted.transform(rows) == pytest.approx(fitted.result_.latents.iloc[:50].to_numpy())
    frame = MC2VAE("prefix").set_output(transform="pandas").fit_transform(noisy.table)
    assert frame.corrwith(noisy.latents).min() > 0.85


def test_score_prefers_subjects_whose_channels_belong_together(fitted, noisy):
    shuffled = noisy.table
    shuffled[noisy.data["tau"].columns] = noisy.data["tau"].to_numpy()[::-1]
    assert fitted.score(noisy.table) > fitted.score(shuffled) + 0.3


def test_clone_keeps_the_parameters_and_forgets_the_fit(noisy):
    model = MC2VAE("prefix", knowledge=Knowledge([["genes"], ["tau"]]), latents=1, random_state=3)
    copy = clone(model.fit(noisy.table))
    assert copy.get_params() == model.get_params()
    assert not hasattr(copy, "causal_graph_")
    with pytest.raises(NotFittedError):
        copy.transform(noisy.table)


def test_works_on_arrays_inside_a_cross_validated_pipeline(noisy):
    channels = {name: list(range(5 * m, 5 * m + 5)) for m, name in enumerate(noisy.data)}
    pipeline = make_pipeline(StandardScaler(), MC2VAE(channels), LinearRegression())
    assert cross_val_score(pipeline, noisy.table, noisy.latents["tau"], cv=3).min() > 0.8


def test_grid_search_splits_covariates_and_gaps_with_the_table(draw):
    study = draw(n=600, age_effect=1.0)
    table = study.table.mask(np.random.default_rng(0).random((600, 25)) < 0.02).join(study.age)
    channels = {name: [f"{name}_*"] for name in study.data}
    grid = {"covariates": [None, ["age"]]}
    search = GridSearchCV(MC2VAE(channels), grid, cv=2, error_score="raise").fit(table)
    assert search.best_params_ == {"covariates": ["age"]}


def test_a_lost_column_and_a_lost_extra_are_named(fitted, noisy, monkeypatch):
    with pytest.raises(InputError, match="tau_3"):
        fitted.transform(noisy.table.drop(columns="tau_3"))
    monkeypatch.setitem(sys.modules, "pgmpy.base", None)
    with pytest.raises(MissingExtraError, match=r"\[pgmpy\]"):
        _ = fitted.causal_graph_


def test_a_random_state_gives_the_seed(noisy):
    seeds = [
        MC2VAE("prefix", bootstrap=0, random_state=np.random.RandomState(k))
        .fit(noisy.table)
        .result_.seed
        for k in (1, 1, 2)
    ]
    assert seeds[0] == seeds[1] != seeds[2]


def test_pgmpy_gets_a_hidden_cause_as_a_latent_parent(noisy):
    estimator = MC2VAE("prefix", bootstrap=0).fit(noisy.table)
    a, b, *_ = nodes = estimator.result_.graph.nodes
    hidden = np.zeros((5, 5))
    hidden[0, 1] = 1
    estimator.result_.graph = Graph(nodes, np.zeros((5, 5)), hidden)
    pdag = estimator.causal_graph_
    assert set(pdag.latents) == {name := f"hidden({a}, {b})"}
    assert set(pdag.directed_edges) == {(name, a), (name, b)}
