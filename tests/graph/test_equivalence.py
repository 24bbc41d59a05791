import itertools

import networkx as nx
import numpy as np
import pytest
from causallearn.graph.Dag import Dag
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.DAG2CPDAG import dag2cpdag

from mc2vae_plugin.graph.equivalence import cpdag, descendants, extend, propagate
from mc2vae_plugin.simulate.latents import random_dag


def some_dag(seed, most=8):
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(3, most + 1))
    return random_dag(nodes, int(rng.integers(nodes * (nodes - 1) // 2 + 1)), rng)


def unshielded_colliders(dag):
    triples = itertools.permutations(range(len(dag)), 3)
    return {(a, b, c) for a, b, c in triples if dag[a, b] & dag[c, b] & ~(dag | dag.T)[a, c]}


def equivalent_dags(dag):
    """Try every order of the nodes."""
    found = {}
    for order in itertools.permutations(range(len(dag))):
        other = (dag | dag.T) & np.less.outer(order, order)
        if other.tobytes() not in found:
            same = unshielded_colliders(other) == unshielded_colliders(dag)
            found[other.tobytes()] = other if same else None
    return [other for other in found.values() if other is not None]


def test_cpdag_agrees_with_causal_learn():
    for seed in range(150):
        dag = some_dag(seed)
        nodes = [GraphNode(f"X{i}") for i in range(len(dag))]
        theirs = Dag(nodes)
        for i, j in np.argwhere(dag):
            theirs.add_directed_edge(nodes[i], nodes[j])
        assert np.array_equal(cpdag(dag), dag2cpdag(theirs).graph == -1)


@pytest.mark.parametrize("seed", range(25))
def test_members_and_propagation_agree_with_enumeration(seed, members):
    dag = some_dag(seed, most=5)
    known = dag & (np.random.default_rng(seed).random(dag.shape) < 0.25)
    expected = [other for other in equivalent_dags(dag) if not (known & ~other).any()]
    graph = propagate(cpdag(dag) & ~known.T)
    assert np.array_equal(graph, np.any(expected, axis=0))
    assert sorted(m.tobytes() for m in members(graph)) == sorted(e.tobytes() for e in expected)
    assert any(np.array_equal(extend(graph), other) for other in expected)


def test_rings_have_no_extension():
    ring = np.roll(np.eye(4, dtype=bool), 1, axis=1)
    assert extend(ring) is None
    assert extend(ring | ring.T) is None


def test_descendants_agree_with_networkx():
    for seed in range(20):
        dag = some_dag(seed)
        closure = nx.transitive_closure(nx.DiGraph(dag))
        assert np.array_equal(descendants(dag), nx.to_numpy_array(closure, weight=None) > 0)
