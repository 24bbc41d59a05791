import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.FCMBased.lingam import DirectLiNGAM
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.ScoreBased.GES import ges

from mc2vae_adapters import from_causal_learn
from mc2vae_adapters.baselines import gies
from mc2vae_adapters.baselines.findings import findings
from mc2vae_adapters.summaries import summarise
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin import Knowledge, discover
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError, MissingExtraError
from mc2vae_plugin.metrics import compare


@pytest.mark.parametrize("method", ["pc", "lingam", "ges", "gies", "flop", "mimbuild"])
def test_clean_summaries_give_the_true_graph(method, clean):
    result = discover(clean.data, method=method)
    assert result.graph == clean.truth
    assert result.fit.notes[0].startswith("The graph was found by")


def test_pc_ges_and_lingam_equal_their_toolkits(draw):
    data = draw(n=500, noise=2.0).data
    result = discover(data, method="pc", alpha=0.2)
    x = result.latents.to_numpy()
    assert compare(result, from_causal_learn(pc(x, 0.2, show_progress=False)).adjacency).shd == 0
    assert compare(discover(data, method="ges"), from_causal_learn(ges(x)["G"]).adjacency).shd == 0
    weights = DirectLiNGAM().fit(x).adjacency_matrix_
    assert compare(discover(data, method="lingam", threshold=0), weights.T).shd == 0


@pytest.mark.parametrize("seed", range(3))
def test_boss_equals_its_toolkit_under_the_same_seed(seed, clean, monkeypatch):
    result = discover(clean.data, method="boss", seed=seed)
    monkeypatch.setattr(random, "shuffle", random.Random(seed).shuffle)
    theirs = boss(result.latents.to_numpy(), verbose=False, node_names=list(clean.data))
    assert result.graph == from_causal_learn(theirs)


def test_notears_equals_its_toolkit(draw):
    data = draw(n=200, noise=0.3).data
    result = discover({name: data[name] for name in ("tau", "memory", "amyloid")}, method="notears")
    learner = import_toolkit("castle.algorithms").Notears(lambda1=0.02, w_threshold=0.2)
    learner.learn(result.latents.to_numpy())
    assert result.graph.adjacency.any()
    assert compare(result, np.asarray(learner.causal_matrix)).shd == 0


def test_r2sort_points_at_the_most_predictable_channel():
    rng = np.random.default_rng(0)
    a, b, noise = rng.standard_normal((3, 1000))
    table = pd.DataFrame({"sum": a + b + 0.5 * noise, "a": a, "b": b})
    assert discover(table, method="r2sort").graph.directed_edges == [("a", "sum"), ("b", "sum")]


def test_mimbuild_sees_through_noise_that_misleads_a_summary(draw, monkeypatch):
    monkeypatch.setitem(sys.modules, "flopsearch", None)
    study = draw(n=8000, noise=1.5)
    assert compare(discover(study.data, method="boss", penalty=2), study.truth).extra > 0
    assert discover(study.data, method="mimbuild", penalty=8).graph == study.truth


def test_flop_names_its_extra(clean, monkeypatch):
    monkeypatch.setitem(sys.modules, "flopsearch", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[flop\]"'):
        discover(clean.data, method="flop")


@pytest.mark.parametrize("method", ["pc", "mimbuild"])
def test_a_shared_covariate_makes_no_edge(method, draw):
    study = draw(noise=0.1, age_effect=1.0)
    assert compare(discover(study.data, method=method), study.truth).extra > 0
    assert discover(study.data, method=method, covariates=study.age).graph == study.truth


def test_pc_invents_no_collider_at_a_forbidden_pair(clean):
    chain = {name: clean.data[name] for name in ("amyloid", "tau", "memory")}
    apart = Knowledge(forbidden=[("amyloid", "memory"), ("memory", "amyloid")])
    graph = discover(chain, method="pc", knowledge=apart).graph
    assert graph.undirected_edges == [("amyloid", "tau"), ("tau", "memory")]


def test_pc_propagates_a_required_arrow(clean):
    chain = {name: clean.data[name] for name in ("amyloid", "tau", "memory")}
    graph = discover(chain, method="pc", knowledge=Knowledge(required=[("memory", "tau")])).graph
    assert set(graph.directed_edges) == {("memory", "tau"), ("tau", "amyloid")}


def test_tiers_steer_the_order_of_lingam(clean):
    pair = {name: clean.data[name] for name in ("tau", "memory")}
    graph = discover(pair, method="lingam", knowledge=Knowledge([["memory"], ["tau"]])).graph
    assert graph.directed_edges == [("memory", "tau")]


@pytest.mark.parametrize("method", ["pc", "lingam"])
@pytest.mark.parametrize("seed", range(8))
def test_random_knowledge_is_honoured(method, seed, draw):
    study, rng = draw(n=150, seed=seed), np.random.default_rng(seed)
    order = rng.permutation(list(study.data))
    required = [tuple(order[sorted(rng.choice(5, 2, replace=False))]) for _ in range(seed % 3)]
    forbidden = {tuple(rng.choice(order, 2, replace=False)) for _ in range(seed + 1)}
    forbidden -= set(required)
    graph = discover(study.data, method=method, knowledge=Knowledge([], required, forbidden)).graph
    assert set(required) <= set(graph.directed_edges)
    assert not forbidden & set(graph.to_networkx().edges)


@pytest.mark.parametrize(
    ("method", "option"),
    [("pc", {"alpha": 1}), ("boss", {"penalty": np.nan}), ("notears", {"threshold": "0.2"})],
)
def test_an_impossible_setting_is_refused(method, option, clean):
    with pytest.raises(InputError, match=f"{next(iter(option))} must be a number"):
        discover(clean.data, method=method, **option)


def test_a_cycle_from_a_toolkit_is_kept_and_noted(clean):
    cohort, _ = read_study(clean.data)
    fit = findings(cohort, summarise(cohort), np.roll(np.eye(5), 1, axis=1), "a toolkit")
    assert len(fit.graph.directed_edges) == 5
    assert "No DAG agrees" in fit.notes[-1]


def test_threads_agree_with_single_runs_and_leave_the_process_alone(draw, process_state):
    data = draw(n=100, noise=2.0).data
    jobs = [(method, seed) for method in ("boss", "lingam", "r2sort", "pc") for seed in range(4)]

    def run(job):
        return discover(data, method=job[0], seed=job[1]).graph

    expected, before = list(map(run, jobs)), process_state()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, jobs)) == expected
    assert process_state() == before


def test_fci_marks_a_hidden_cause_and_prints_nothing(capfd):
    a, b, c, d, e, hidden = np.random.default_rng(0).standard_normal((6, 2000))
    b, c = b + a + hidden, c + d + hidden
    graph = discover(pd.DataFrame({"e": e + c, "c": c, "a": a, "d": d, "b": b}), method="fci").graph
    symbols = [graph.symbol(*pair) for pair in ("ab", "bc", "dc", "ce")]
    assert symbols == ["o->", "<->", "o->", "->"] and np.count_nonzero(graph.marks) == 8
    assert capfd.readouterr() == ("", "")


def test_gies_takes_each_condition_for_an_environment():
    site = np.arange(400) % 2
    values = np.random.default_rng(0).standard_normal((400, 2)) + site[:, None]
    cohort, _ = read_study(pd.DataFrame(values, columns=["a", "b"]))
    assert gies.fit(cohort).graph.adjacency.any()
    by_site = replace(cohort, design=RowDesign(condition=site, conditions=("north", "south")))
    assert not gies.fit(by_site).graph.adjacency.any()
