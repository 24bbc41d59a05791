import math
import subprocess
import sys
from dataclasses import asdict
from types import SimpleNamespace

import gadjid
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.graph.AdjacencyConfusion import AdjacencyConfusion
from causallearn.graph.ArrowConfusion import ArrowConfusion
from causallearn.graph.SHD import SHD
from causallearn.utils.DAG2CPDAG import dag2cpdag

from mc2vae_adapters import from_causal_learn, to_causal_learn
from mc2vae_adapters.toolkits import import_cdt
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.metrics import adjustment_distance, compare, equivalence_class


def graph(text, nodes="abcde"):
    """`a>b` is an arrow and `a-b` an undirected edge."""
    matrix = np.zeros((len(nodes), len(nodes)))
    for a, mark, b in text.split():
        matrix[nodes.index(a), nodes.index(b)] = 1
        matrix[nodes.index(b), nodes.index(a)] = mark == "-"
    return Graph(nodes, matrix)


def random_dag(rng, size=7):
    order = rng.permutation(size)
    matrix = np.triu(rng.random((size, size)) < 0.45, 1)
    return Graph([f"n{i}" for i in range(size)], matrix[np.ix_(order, order)])


def gadjid_matrix(graph):
    matrix = graph.adjacency
    return np.where(matrix & matrix.T, 2, matrix).astype(np.int8)


def test_each_kind_of_mistake_on_a_worked_example():
    truth = graph("a>b b>c c>d d-e a>e a-c")
    found = graph("a>b c>b c-d d>e a-c b>d b>e")
    assert asdict(compare(found, truth)) == pytest.approx(
        {"shd": 6, "missing": 1, "extra": 2, "reversed": 1, "undecided": 1, "unsupported": 1}
        | {"precision": 2 / 7, "recall": 2 / 6, "f1": 4 / 13}
        | {"skeleton_precision": 5 / 7, "skeleton_recall": 5 / 6, "skeleton_f1": 10 / 13}
        | {"arrow_precision": 1 / 5, "arrow_recall": 1 / 4, "arrow_f1": 2 / 9}
    )


@pytest.mark.parametrize(("found", "truth", "rate"), [("", "", 1), ("", "a>b", 0), ("a>b", "", 0)])
def test_empty_graphs_have_defined_rates(found, truth, rate):
    scores = asdict(compare(graph(found), graph(truth)))
    rates = {v for k, v in scores.items() if k.endswith(("precision", "recall", "f1"))}
    assert rates == {rate}


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_causal_learn_cdt_and_gadjid(seed):
    rng = np.random.default_rng(seed)
    truth, found = random_dag(rng), random_dag(rng)
    if seed % 2:
        truth, found = equivalence_class(truth), equivalence_class(found)
    ours = compare(found, truth)

    theirs = to_causal_learn(truth), to_causal_learn(found)
    assert ours.shd == SHD(*theirs).get_shd()
    assert ours.skeleton_precision == AdjacencyConfusion(*theirs).get_adj_precision()
    assert ours.skeleton_recall == AdjacencyConfusion(*theirs).get_adj_recall()
    if truth.directed_edges and found.directed_edges:
        assert ours.arrow_precision == ArrowConfusion(*theirs).get_arrows_precision()
        assert ours.arrow_recall == ArrowConfusion(*theirs).get_arrows_recall()

    cdt_shd = import_cdt().metrics.SHD
    assert ours.shd == cdt_shd(truth.to_networkx(), found.to_networkx(), False)

    coded = gadjid_matrix(truth), gadjid_matrix(found)
    assert ours.shd == gadjid.shd(*coded)[1]
    expected, _ = gadjid.oset_aid(*coded, edge_direction="from row to column")
    assert adjustment_distance(found, truth, "oset") == expected
    assert ours.shd == ours.missing + ours.extra + ours.reversed + ours.undecided + ours.unsupported


@pytest.mark.parametrize("seed", range(5))
def test_comparison_with_the_class_of_the_truth(seed):
    dag = random_dag(np.random.default_rng(seed))
    cpdag = from_causal_learn(dag2cpdag(to_causal_learn(dag)))
    assert equivalence_class(dag) == cpdag
    assert compare(cpdag, dag, cpdag=True).shd == 0
    assert compare(dag, dag, cpdag=True).unsupported == len(cpdag.undirected_edges)


@pytest.mark.parametrize("text", ["a>b b>c c>a", "a>b b-c"])
def test_only_a_dag_has_a_class(text):
    assert equivalence_class(graph(text)) == graph(text)
    with pytest.raises(InputError, match="without cycles or undirected"):
        compare(graph(""), graph(text), cpdag=True)


def test_every_form_of_a_graph_scores_alike():
    truth = graph("a>b c>b b>d", "abcd")
    shuffled = graph("a>b c>b b>d", "dbca")
    table = pd.DataFrame(truth.adjacency, truth.nodes, truth.nodes)
    forms = [
        shuffled,
        shuffled.to_networkx(),
        SimpleNamespace(graph=shuffled),
        table.loc[list("cadb"), list("bdca")],
        truth.adjacency.tolist(),
        truth.adjacency.astype(np.uint8),
        -0.3 * truth.adjacency + np.eye(4),
    ]
    assert [compare(form, truth).shd for form in forms] == [0] * len(forms)
    assert compare(truth.adjacency.T, truth).reversed == 3
    assert compare(nx.Graph(truth.directed_edges), truth).undecided == 3
    assert compare(nx.DiGraph([(1, 3), (2, 1), (0, 1)]), truth.adjacency).shd == 0


@pytest.mark.parametrize(
    ("estimate", "message"),
    [
        (graph("", "abx"), r"only the estimate has \['x'\] and only the truth has \['c'\]"),
        (np.zeros((2, 2)), "2 nodes, but the truth has 3"),
        (np.zeros((3, 2)), "square"),
        (np.full((3, 3), np.nan), "NaN"),
        ("a -> b", "this str"),
        (to_causal_learn(graph("a>b", "abc")).graph, "from_causal_learn"),
    ],
)
def test_graphs_that_cannot_be_compared_are_refused(estimate, message):
    with pytest.raises(InputError, match=message):
        compare(estimate, graph("a>b", "abc"))


def test_adjustment_distance_on_worked_examples():
    chain = graph("a>b b>c", "abc")
    # An extra parent is a harmless adjustment. With no edges, b -> a, c -> a and c -> b look real.
    assert adjustment_distance(graph("a>b b>c a>c", "abc"), chain) == 0
    assert adjustment_distance(graph("", "abc"), chain) == 3 / 6
    assert adjustment_distance([[0]], [[0]]) == 0


def test_a_cycle_has_an_shd_but_no_adjustment_distance():
    cycle, chain = graph("a>b b>c c>a"), graph("a>b b>c")
    assert compare(cycle, chain).shd == 1
    assert math.isnan(adjustment_distance(cycle, chain))


@pytest.mark.parametrize("seed", range(10))
def test_any_mixed_graph_gets_a_distance_or_nan(seed):
    rng = np.random.default_rng(seed)
    distance = adjustment_distance(rng.random((7, 7)) < 0.3, random_dag(rng), "ancestor")
    assert math.isnan(distance) or 0 <= distance <= 1


def test_metrics_and_adapters_import_no_heavy_library():
    heavy = "{'torch', 'causallearn', 'sklearn', 'cdt', 'castle'} & set(sys.modules)"
    code = f"import sys, mc2vae_adapters, mc2vae_plugin.metrics; assert not {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)
