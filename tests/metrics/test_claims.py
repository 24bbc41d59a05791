from dataclasses import astuple
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph, Mark
from mc2vae_plugin.metrics import (
    Claims,
    Truth,
    agreement,
    calibration_curve,
    check_claims,
    check_pairs,
)

NODES = "abcde"


def graph(*arcs, nodes=NODES):
    return Graph(nodes, [[a + b in arcs for b in nodes] for a in nodes])


def test_claims_on_a_hand_worked_graph():
    truth = Truth.from_graph(graph("ab", "bc"), hidden_causes=[("c", "d")])
    # a -> c skips b: a right arrow on a false link. c -> d is a wrong arrow on a true link.
    found = graph("ac", "cb", "cd", "de", "ed", nodes="edcba")
    expected = Claims(arrows=3, right_arrows=1, wrong_arrows=2, false_links=2, missed_links=1)
    assert check_claims(found, truth) == expected


@pytest.mark.parametrize("other_end", [Mark.ARROW, Mark.CIRCLE])
def test_an_arrowhead_without_a_tail_is_only_a_link(other_end):
    found = Graph.from_marks("ab", [[0, other_end], [Mark.ARROW, 0]])
    assert check_claims(found, graph("ab", nodes="ab")) == Claims(0, 0, 0, 0, 0)


def test_a_bidirected_edge_of_the_truth_is_a_hidden_cause():
    truth = Graph("ab", np.zeros((2, 2)), hidden=[[0, 1], [0, 0]])
    assert check_claims(graph("ab", nodes="ab"), truth) == Claims(1, 0, 1, 0, 0)
    assert check_claims(graph(nodes="ab"), truth).missed_links == 0


@pytest.mark.parametrize("seed", range(10))
def test_claims_equal_a_count_by_the_definitions(seed):
    rng = np.random.default_rng(seed)
    true, found = (nx.gnp_random_graph(7, p, rng.integers(99).item(), True) for p in (0.15, 0.3))
    reference = {"edges": [(str(a), str(b)) for a, b in true.edges], "hidden_causes": ["012"]}
    arrows = [(a, b) for a, b in found.edges if not found.has_edge(b, a)]
    wrong = [(a, b) for a, b in arrows if not nx.has_path(true, a, b)]
    right = [(a, b) for a, b in arrows if (a, b) not in wrong and not nx.has_path(true, b, a)]
    links, edges = ({frozenset(edge) for edge in g.edges} for g in (found, true))
    false = links - edges - set(map(frozenset, combinations(range(3), 2)))
    claims = check_claims(found, Truth.from_reference(reference, "0123456"))
    assert astuple(claims) == tuple(map(len, (arrows, right, wrong, false, edges - links)))


def test_a_partial_reference_checks_only_what_it_states():
    known = {"impossible": ["ba", "cd", "dc"], "present": ["ba", "ec"]}
    claims = check_claims(graph("ab", "cd", "ae"), Truth.from_reference(known, NODES))
    assert claims == Claims(arrows=3, right_arrows=1, wrong_arrows=1, false_links=0, missed_links=1)


def test_unspecified_pairs_are_never_wrong():
    truth = Truth.from_reference({"edges": ["ac"], "unspecified_among": ["a", "b"]}, NODES)
    assert check_claims(graph("ab", "ac"), truth) == Claims(2, 1, 0, 0, 0)


@pytest.mark.parametrize(("known", "message"), [({}, "needs"), ({"present": ["az"]}, "'z'")])
def test_a_bad_reference_is_explained(known, message):
    with pytest.raises(InputError, match=message):
        Truth.from_reference(known, NODES)


def test_agreement_ignores_direction_and_the_order_of_nodes():
    found = agreement(
        [graph("ab", "bc"), graph("ba", "de", nodes="edcba"), graph("ab", "ba", "bc")]
    )
    assert (found.in_all, found.in_any, found.share) == (1, 3, 1 / 3)
    with pytest.raises(InputError, match="two graphs"):
        agreement([graph()])


def test_pairs_get_the_outcome_that_each_support_forecasts():
    pairs = pd.DataFrame([["a", "b"], ["b", "a"], ["a", "c"], ["c", "d"]])
    pairs.columns = ["source", "target"]
    whole = check_pairs(pairs, Truth.from_graph(graph("ab", "bc"), ["cd"]))
    assert whole[["linked", "right"]].to_numpy().T.tolist() == [[1, 1, 0, 1], [1, 0, 1, 0]]
    partial = check_pairs(pairs, Truth.from_reference({"impossible": ["ba"]}, NODES))
    np.testing.assert_array_equal(partial["right"], [1, 0, np.nan, np.nan])
    assert partial["linked"].isna().all()


def test_a_calibration_curve_by_hand():
    curve = calibration_curve([0, 0.2, 0.5, 0.8, 1, 1, 0.9], [0, 1, 1, 0, 1, 1, np.nan])
    assert curve["count"].tolist() == [2, 0, 1, 3]
    np.testing.assert_allclose(curve["support"], [0.1, np.nan, 0.5, 2.8 / 3])
    np.testing.assert_allclose(curve["share"], [0.5, np.nan, 1, 2 / 3])
    assert curve["std_error"].iloc[3] == pytest.approx(pd.Series([-0.8, 0, 0]).sem())


def test_copies_within_a_study_do_not_shrink_the_standard_error():
    rng = np.random.default_rng(0)
    support, outcome = rng.random(200), rng.random(200) < 0.5
    copied = calibration_curve(np.tile(support, 3), np.tile(outcome, 3), study=np.arange(600) % 200)
    np.testing.assert_allclose(
        copied["std_error"], calibration_curve(support, outcome)["std_error"]
    )
