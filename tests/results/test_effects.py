import math
from dataclasses import replace

import numpy as np
import pytest

from mc2vae_plugin import Graph, InputError, Knowledge, NotIdentifiedError, Result, discover


def with_graph(result, adjacency):
    """Return a baseline's result as if its toolkit had given this graph."""
    fit = replace(result.fit, graph=Graph(result.graph.nodes, adjacency))
    return Result(result.request, fit, result.schema, result.index, result.summaries)


@pytest.fixture(scope="module")
def settled(funnel):
    return discover(funnel[0].data, knowledge={"required": [("a", "c"), ("b", "c")]})


def test_a_total_effect_is_the_product_along_its_path(funnel, settled):
    study, result = funnel[0], settled
    effect = result.effect("a", "d")
    assert effect.identified
    assert effect.low < 0.6 * 0.7 * study.sign(result, "a", "d") < effect.high
    assert effect.high - effect.low < 0.06
    assert result.effect("a", "d", between=(1, -1)).estimate == pytest.approx(-2 * effect.estimate)


def test_there_is_exactly_no_effect_against_the_arrows(settled):
    effect = settled.effect("d", "a")
    assert (effect.estimate, effect.low, effect.high, effect.identified) == (0, 0, 0, True)


def test_a_missing_edge_is_an_effect_too_small_to_see(settled):
    effect = settled.effect("a", "b")
    assert effect.identified and effect.low < 0 < effect.high and effect.estimate != 0
    assert 2 * 1.96 / 4000**0.5 < effect.high - effect.low < 0.1
    assert "95% interval" in str(effect) and "is zero" in str(settled.effect("d", "a"))


def test_a_source_may_owe_its_link_to_a_hidden_cause(funnel):
    study, result = funnel
    effect, sign = result.effect("a", "c"), study.sign(result, "a", "c")
    assert effect.contested and effect.estimate * sign == pytest.approx(0.6, abs=0.03)
    assert effect.low < 0 < effect.high


def test_the_table_says_which_pairs_a_path_joins(settled):
    table = settled.effects()
    assert "dc" not in set(table["cause"] + table["outcome"])
    table = table[table["path_support"] > 0.5]
    assert set(table["cause"] + table["outcome"]) == {"ac", "ad", "bc", "bd", "cd"}


def test_summaries_shrink_the_effect(funnel):
    study, result = funnel
    shrunk = discover(study.data, method="pc", knowledge={"required": [("c", "d")]})
    assert abs(shrunk.effect("c", "d").estimate) < 0.65 < abs(result.effect("c", "d").estimate)


def test_an_undirected_edge_gives_a_range_until_knowledge_settles_it(chain):
    study, result = chain
    effect, sign = result.effect("a", "c"), study.sign(result, "a", "c")
    assert not effect.identified and math.isnan(effect.estimate)
    near, far = sorted([effect.low * sign, effect.high * sign])
    assert -0.06 < near <= 0 and 0.42 < far < 0.49
    assert result.effect("a", "alone").identified
    settled = discover(study.data, knowledge=Knowledge(required=[("a", "b")])).effect("a", "c")
    assert settled.identified and settled.estimate * sign == pytest.approx(0.42, abs=0.04)


def test_intervals_cover_the_truth(simulate):
    equations = {"a": {}, "b": {"a": 0.6}, "c": {"b": 0.7}}
    covered = []
    for seed in range(100):
        study = simulate(equations, n=400, seed=seed)
        result = discover(study.data, knowledge=Knowledge(tiers=["a", "b", "c"]))
        for cause, outcome, truth in (("a", "b", 0.6), ("b", "c", 0.7), ("a", "c", 0.42)):
            effect = result.effect(cause, outcome)
            covered.append(effect.low < truth * study.sign(result, cause, outcome) < effect.high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_an_effect_follows_the_curve(bowl):
    study, result = bowl
    assert list(result.edges["curved"]) == [True, False]
    sign = study.sign(result, "c")
    for between, truth in {(-1.5, 1.5): 0, (0.5, 1.5): 0.98, (-0.5, -1.5): 0.98}.items():
        effect = result.effect("a", "c", between=between)
        assert effect.identified and 0.02 < effect.high - effect.low < 0.4
        assert effect.estimate * sign == pytest.approx(truth, abs=0.15)
    curve = result.curves().set_index("x")["y"] * study.sign(result, "b")
    assert curve.iloc[5] == pytest.approx(curve.iloc[-6], abs=0.25) and curve.iloc[5] > 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("a", "a"), "both in 'a'"), (("a", "D"), "Did you mean 'd'"), (("a.2", "d"), "Unknown")],
)
def test_a_bad_question_is_named(funnel, arguments, message):
    with pytest.raises(InputError, match=message):
        funnel[1].effect(*arguments)


def test_a_cyclic_graph_has_regression_weights_but_no_effects(funnel):
    baseline = discover(funnel[0].data, method="pc")
    result = with_graph(baseline, [[0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0]])
    expected = baseline.latents.corr().loc["c", "d"]
    assert result.edges.set_index("target").loc["d", "weight"] == pytest.approx(expected)
    assert result.effects().empty
    with pytest.raises(NotIdentifiedError, match="cycle"):
        result.effect("a", "d")


def test_a_large_undirected_clique_is_not_enumerated():
    baseline = discover(np.random.default_rng(0).normal(size=(200, 25)), method="r2sort")
    result = with_graph(baseline, 1 - np.eye(25))
    effect = result.effect(*result.graph.nodes[:2])
    assert (effect.low, effect.high, effect.identified) == (-math.inf, math.inf, False)
