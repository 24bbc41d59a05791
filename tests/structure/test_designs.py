"""What groups, experiments and randomisation do to the graph."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import Knowledge, discover
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.structure.clustering import design_effects
from mc2vae_plugin.structure.invariance import InvarianceTerm
from mc2vae_plugin.structure.sample import Sample


def found(result):
    return {
        f"{e.source}{'>' if e.directed else '-'}{e.target}": e.oriented_by
        for e in result.edges.itertuples()
    }


def grouped(rng, groups, size, lasting):
    own = rng.standard_normal((groups, len(lasting))).repeat(size, axis=0)
    return np.sqrt(lasting) * own + np.sqrt(1 - lasting) * rng.standard_normal(own.shape)


def test_design_effects_are_those_of_repeated_sampling(study):
    rng, lasting, group = np.random.default_rng(0), np.array([0.8, 0.5, 0.0]), np.arange(4000) // 10
    rows = grouped(rng, 400, 10, lasting)
    evidence = study(Member.plain(np.zeros((3, 3), dtype=bool)), rng, n=4000, error=0)
    evidence = replace(evidence, residuals=rows, design=RowDesign(group=group))
    repeated = 4000 * np.var([np.cov(grouped(rng, 400, 10, lasting).T) for _ in range(600)], axis=0)
    pairs = np.triu_indices(3, 1)
    assert np.allclose(design_effects(evidence)[pairs], repeated[pairs], rtol=0.2)
    kept = np.flatnonzero(rng.random(4000) < 0.4)
    part = {
        "residuals": rows[kept],
        "weights": np.ones(len(kept)),
        "design": RowDesign(group=group[kept]),
    }
    assert np.allclose(design_effects(replace(evidence, **part))[pairs], repeated[pairs], rtol=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_traits_of_a_few_schools_are_not_linked_by_their_many_pupils(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(grouped(rng, 40, 100, np.array([0.9, 0.9, 0.9, 0, 0])), columns=[*"abcde"])
    table["e"] += 0.1 * table["d"]
    assert len(discover(table).edges) > 1
    assert found(discover(table.assign(school=table.index // 100), groups="school")) == {"d-e": ""}


def test_weights_undo_a_link_that_the_sampling_made():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((12_000, 2)), columns=["a", "b"])
    chance = np.where(table["a"] * table["b"] > 0, 0.5, 0.2)
    table = table.assign(w=1 / chance)[rng.random(len(table)) < chance]
    assert len(discover(table[["a", "b"]]).edges) == 1
    assert not found(discover(table, sample_weight="w"))


def experiment(rng, shift, cut, batch=0.0):
    """The chain a -> b -> c -> d, with b treated in half the rows."""
    treated = np.arange(2000) % 2 == 1
    a, b, c, d = rng.standard_normal((4, 2000))
    b += shift * treated + 0.8 * a * ~(cut & treated)
    c += 0.8 * b
    columns = {"a": a, "b": b, "c": c, "d": d + 0.8 * c + batch * treated}
    return pd.DataFrame(columns).assign(arm=np.where(treated, "drug", "none"))


@pytest.mark.parametrize(("shift", "cut", "batch"), [(1, False, 0), (0, True, 0), (1, True, 2)])
def test_a_treatment_directs_the_edges_at_its_target(shift, cut, batch):
    table = experiment(np.random.default_rng(0), shift, cut, batch)
    result = discover(table, conditions="arm", targets={"drug": ["b"]})
    assert found(result) == {"a>b": "intervention", "b>c": "intervention", "c>d": "propagation"}
    assert not discover(table, conditions="arm").graph.arrows.any()


def test_a_treatment_that_did_nothing_directs_nothing():
    table = experiment(np.random.default_rng(0), 0, False)
    result = discover(table, conditions="arm", targets={"drug": ["b"]})
    assert result.edges["direction_support"].max() < 0.8


def test_the_gain_is_that_of_the_best_set_of_separate_regressions(study):
    rng, condition = np.random.default_rng(0), np.arange(1200) % 4
    x, y = rng.standard_normal((2, 1200))
    y = y * np.array([1, 1, 1, 1.6])[condition] + x * np.array([0.8, 0.8, 0.1, 0.8])[condition]
    targets = np.array([[0, 0], [0, 1], [0, 1], [0, 0]], dtype=bool)
    evidence = study(Member.plain(np.zeros((2, 2), dtype=bool)), rng, n=1200, error=0)
    rows = np.column_stack([x - x.mean(), y - y.mean()])
    moments = replace(evidence.moments, covariance=np.cov(rows.T, bias=True))
    design = RowDesign(condition=condition, conditions=tuple("abcd"), targets=targets)
    sample = Sample.of(
        replace(evidence, moments=moments, scores=rows, residuals=rows, design=design)
    )

    def loss(chosen):
        squares = np.linalg.lstsq(rows[chosen, :1], rows[chosen, 1])[1][0]
        return chosen.sum() * np.log(squares / chosen.sum())

    prices = 2 * np.log(300) + 8 * ~targets[:, 1]
    best = min(
        loss(~np.isin(condition, free)) + sum(loss(condition == k) + prices[k] for k in free)
        for size in range(4)
        for free in itertools.combinations(range(4), size)
    )
    cause, effect = np.argsort(sample.channels)[:, None]
    gain = InvarianceTerm(sample, sample.experiment, None)._gain(cause, effect, ~targets[:, 1])
    assert gain == pytest.approx(loss(condition >= 0) - best, abs=1e-3)


def test_a_randomised_channel_has_no_hidden_cause():
    a, b, c, d, u = np.random.default_rng(0).standard_normal((5, 3000))
    data = {"a": a, "b": a + u + b, "c": d + u + c, "d": d}
    knowledge = Knowledge(randomised=["a"])
    assert discover(data).pairs.query("source == 'a'")["hidden_support"].max() > 0.01
    result = discover(data, knowledge=knowledge)
    assert result.pairs.query("source == 'a'")["hidden_support"].max() == 0
    assert found(result)["a>b"] == "knowledge"


def test_a_curved_fit_leaves_out_the_conditions_that_cut_an_edge():
    rng, treated = np.random.default_rng(0), np.arange(6000) % 2 == 1
    a, b, c, d = rng.standard_normal((4, 6000))
    b += 0.8 * a * ~treated
    c += 0.7 * (b**2 - 1) * ~treated
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": d + 0.8 * c})
    table["arm"] = np.where(treated, "drug", "none")
    order = Knowledge(tiers=[["a"], ["b"], ["c"], ["d"]])
    result = discover(table, conditions="arm", targets={"drug": ["b", "c"]}, knowledge=order)
    assert len(result.curves())
    assert result.effect("a", ("b", "b"), between=(0, 1)).estimate == pytest.approx(0.8, abs=0.1)
    assert result.effect("b", ("c", "c"), between=(0, 2)).estimate == pytest.approx(2.8, abs=0.3)


def test_two_edges_that_one_treatment_cuts_make_no_hidden_cause():
    rng, treated = np.random.default_rng(0), np.arange(4000) % 2 == 1
    a, b, c = rng.standard_normal((3, 4000))
    b += 0.8 * a * ~treated
    table = pd.DataFrame({"a": a, "b": b, "c": c + 0.8 * b * ~treated})
    table["arm"] = np.where(treated, "drug", "none")
    assert set(found(discover(table, conditions="arm", targets={"drug": ["b", "c"]}))) == {
        "a>b",
        "b>c",
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_edge_does_not_pass_for_a_curve_the_other_way(seed):
    rng, treated = np.random.default_rng(seed), np.arange(4000) % 2 == 1
    a, b, c, d = rng.standard_normal((4, 4000))
    b = np.where(treated, 1 + 1.3 * b, b + 0.8 * a)
    c += 0.7 * b**2
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": d + 0.8 * c})
    table["arm"] = np.where(treated, "drug", "none")
    edges = set(found(discover(table, conditions="arm", targets={"drug": ["b"]})))
    assert edges - {"a>b", "a-b"} == {"b>c", "c>d"}


def test_a_covariate_that_moves_a_cause_does_not_flatten_its_curve():
    rng = np.random.default_rng(0)
    (x, noise), site = rng.standard_normal((2, 4000)), 1.0 * (rng.random(4000) < 0.25)
    x += 2.5 * site
    result = discover(
        pd.DataFrame({"site": site, "x": x, "y": 0.7 * x**2 + noise}), covariates=["site"]
    )
    assert result.effect("x", ("y", "y"), between=(0, 2)).estimate == pytest.approx(2.8, abs=0.2)
