"""Doubt about the graph shows in the effects' bounds and in the checks."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import Graph, Result, discover, load
from mc2vae_plugin.data.study import read_study

FUNNEL = {"a": {}, "b": {}, "c": {"a": 0.6, "b": -0.5}, "d": {"c": 0.7}}


def graph(nodes, arcs):
    """`arcs` is like "ac bc"; "ac ca" is an undirected edge."""
    return Graph(nodes, [[a + b in arcs.split() for b in nodes] for a in nodes])


def with_rivals(study, result, *rivals):
    fit = replace(result.fit, rivals=tuple(graph(result.graph.nodes, arcs) for arcs in rivals))
    sample = read_study(study.data)[0].sample
    return Result(result.request, fit, result.schema, result.index, None, sample)


def test_clear_data_contest_nothing(simulate):
    results = [discover(simulate(FUNNEL, seed=seed).data) for seed in range(10)]
    assert sum(result.effects()["contested"].any() for result in results) <= 1


def test_a_reversed_arrow_widens_the_bounds_both_ways(funnel):
    study, sure = funnel
    result = with_rivals(study, sure, "ac bc dc")
    forward, own = result.effect("c", "d"), sure.effect("c", "d")
    assert (forward.estimate, forward.identified, forward.contested) == (own.estimate, True, True)
    assert (forward.low, forward.high) == (min(own.low, 0), max(own.high, 0))
    assert "almost as well" in str(forward) and "almost as well" not in str(own)
    back = result.effect("d", "c")
    assert back.estimate == 0 and back.contested and back.low * back.high == 0
    assert (back.low + back.high) * study.sign(result, "c", "d") > 0.3
    doubled = result.effect("d", "c", between=(1, -1))
    assert (doubled.low, doubled.high) == pytest.approx((-2 * back.high, -2 * back.low))
    assert result.effect("d", "a") == sure.effect("d", "a")


def test_every_member_of_a_rival_class_is_heard(funnel):
    """In the triangle, c may come first, and its effect on a is then their correlation."""
    study, sure = funnel
    effect = with_rivals(study, sure, "ab ba ac ca bc cb cd dc").effect("c", "a")
    reach = max(bound * study.sign(sure, "a", "c") for bound in (effect.low, effect.high))
    assert effect.estimate == 0 and 0.6 < reach < 0.9


def test_a_rival_that_agrees_changes_nothing(funnel):
    result = with_rivals(*funnel, "ac bc cd ad")
    assert result.effect("a", "c") == funnel[1].effect("a", "c")
    assert result.effect("a", "d") == funnel[1].effect("a", "d")
    assert not result.diagnostics.messages


def test_the_table_agrees_with_single_effects_and_lists_contested_zeros(funnel):
    result = with_rivals(*funnel, "ac bc dc")
    table = result.effects()
    assert set(table["cause"] + table["outcome"]) == {"ac", "ad", "bc", "bd", "cd", "dc"}
    singles = [vars(result.effect(row.cause, row.outcome)) for row in table.itertuples()]
    pd.testing.assert_frame_equal(table, pd.DataFrame(singles))


def test_the_checks_name_dropped_and_reversed_edges_once(funnel, chain):
    checks = with_rivals(*funnel, "ac bc dc", "ac ca cd dc", "ac bc").diagnostics
    (message,) = checks.messages
    assert ": c -> d (reversed); b -> c (absent). " in message
    checks = with_rivals(*chain, "ab cb", "ab ba").diagnostics
    assert checks.contested.to_numpy().tolist() == [["b", "c", False, "absent"]]


def test_rivals_survive_saving(funnel, tmp_path):
    result = with_rivals(*funnel, "ac bc dc", "ac bc")
    result.save(tmp_path / "fit")
    again = load(tmp_path / "fit")
    assert again.fit.rivals == result.fit.rivals
    assert again.diagnostics.messages == result.diagnostics.messages
    pd.testing.assert_frame_equal(again.effects(), result.effects())


def test_a_rival_with_a_large_clique_leaves_effects_unbounded():
    base = discover(np.random.default_rng(0).normal(size=(200, 25)), method="r2sort")
    nodes = base.graph.nodes
    empty, clique = Graph(nodes, np.zeros((25, 25))), Graph(nodes, 1 - np.eye(25))
    fit = replace(base.fit, graph=empty, rivals=(clique,))
    result = Result(base.request, fit, base.schema, base.index, None, base.diagnostics)
    effect = result.effect(*nodes[:2])
    assert (effect.low, effect.estimate, effect.high) == (-math.inf, 0, math.inf)
