"""Doubt about the graph shows in the effects' bounds and in the checks."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from mc2vae_plugin import Graph, Result, discover, load
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.results import archive


def graph(nodes, arcs):
    """`arcs` is like "ac bc"; "ac ca" is an undirected edge."""
    return Graph(nodes, [[a + b in arcs.split() for b in nodes] for a in nodes])


def with_rivals(study, result, *rivals):
    """Give each rival a tenth of the posterior, and the drawn graph the rest."""
    graphs = [result.graph, *(graph(result.graph.nodes, arcs) for arcs in rivals)]
    shares = np.array([1 - len(rivals) / 10, *[0.1] * len(rivals)])
    posterior = GraphPosterior.mix([GraphPosterior.certain(g) for g in graphs], shares)
    fit = replace(result.fit, posterior=posterior, supports=posterior.supports)
    return Result(
        result.request, fit, result.schema, result.index, read_study(study.data)[0].sample
    )


def test_bounds_are_the_quantiles_of_the_mixture_over_graphs(funnel):
    own = with_rivals(*funnel).effect("c", "d")
    result = with_rivals(*funnel, "ac bc dc")
    forward, sign = result.effect("c", "d"), funnel[0].sign(result, "c", "d")
    assert (forward.estimate, forward.identified, forward.contested) == (own.estimate, True, True)
    near, far = sorted([forward.low * sign, forward.high * sign])
    error = (own.high - own.low) / 2 / norm.ppf(0.975)
    assert near == 0 and far == pytest.approx(abs(own.estimate) + error * norm.isf(0.025 / 0.9))
    assert "almost as well" in str(forward) and "almost as well" not in str(own)
    back = result.effect("d", "c")
    assert back.estimate == 0 and back.contested and back.low * back.high == 0
    assert (back.low + back.high) * sign > 0.3 and back.path_support == pytest.approx(0.1)
    doubled = result.effect("d", "c", between=(1, -1))
    assert (doubled.low, doubled.high) == pytest.approx((-2 * back.high, -2 * back.low))


def test_every_member_of_a_class_is_heard(funnel):
    """In the triangle, c may come first, and its effect on a is then their correlation."""
    study, sure = funnel
    effect = with_rivals(study, sure, "ab ba ac ca bc cb cd dc").effect("c", "a")
    reach = max(bound * study.sign(sure, "a", "c") for bound in (effect.low, effect.high))
    assert effect.estimate == 0 and 0.6 < reach < 0.9


def test_graphs_that_disagree_too_much_identify_nothing(funnel):
    effect = with_rivals(*funnel, *["ac bc dc"] * 5).effect("c", "d")
    assert not effect.identified and math.isnan(effect.estimate)


def test_the_table_agrees_with_single_effects(funnel):
    result = with_rivals(*funnel, "ac bc dc")
    table = result.effects()
    singles = [vars(result.effect(row.cause, row.outcome)) for row in table.itertuples()]
    pd.testing.assert_frame_equal(table, pd.DataFrame(singles)[table.columns])


def test_contested_edges_and_near_misses_are_views_of_the_pairs(funnel):
    result = with_rivals(*funnel, "ac bc dc", "ac cd ad", "ac cd ad")
    contested = result.diagnostics.contested
    named = contested[["source", "target", "in_rival"]].to_numpy().tolist()
    assert named == [["b", "c", "absent"], ["c", "d", "reversed"]]
    assert result.near_misses[["source", "target"]].to_numpy().tolist() == [["a", "d"]]
    for view in (contested, result.near_misses):
        assert len(view.merge(result.pairs)) == len(view)


def test_the_posterior_survives_saving(funnel, tmp_path):
    result = funnel[1]
    result.save(tmp_path / "fit")
    again = load(tmp_path / "fit")
    pd.testing.assert_frame_equal(again.pairs, result.pairs)
    pd.testing.assert_frame_equal(again.effects(), result.effects())


def test_rivals_of_format_1_still_widen_intervals(funnel, tmp_path):
    with_rivals(*funnel).save(tmp_path / "fit")
    document = archive.read_archive(tmp_path / "fit")
    nodes, nothing = funnel[1].graph.nodes, pd.DataFrame({"first": ["a"], "second": ["b"]})
    document["diagnostics"]["hidden_causes"] = archive.pack_table(nothing)
    document["fit"] |= {"adjacency": funnel[1].graph.adjacency}
    document["fit"] |= {"rivals": [graph(nodes, "ac bc dc").adjacency]}
    archive.write_archive(tmp_path / "old", document | {"version": 1, "support": None})
    old = load(tmp_path / "old")
    effect = old.effect("c", "d")
    assert effect.identified and effect.contested and effect.low * effect.high == 0
    assert "support" not in old.edges and "a, b" in old.diagnostics.messages[0]


def test_a_class_with_a_large_clique_leaves_effects_unknown():
    base = discover(np.random.default_rng(0).normal(size=(200, 25)), method="r2sort")
    nodes = base.graph.nodes
    graphs = Graph(nodes, np.zeros((25, 25))), Graph(nodes, 1 - np.eye(25))
    posterior = GraphPosterior.mix(
        [GraphPosterior.certain(g) for g in graphs], np.array([0.9, 0.1])
    )
    fit = replace(base.fit, graph=graphs[0], posterior=posterior)
    effect = Result(base.request, fit, base.schema, base.index, base.summaries).effect(*nodes[:2])
    assert (effect.low, effect.high) == (-math.inf, math.inf) and "unknown" in str(effect)
