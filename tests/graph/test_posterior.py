import numpy as np
import pytest

from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import cpdag, descendants
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.simulate.latents import random_dag

NODES = "abcd"
NOTHING = np.zeros((4, 4), bool)


def matrix(arcs):
    return np.array([[a + b in arcs.split() for b in NODES] for a in NODES])


def posterior(*graphs):
    """Each graph is its weight, its arcs such as "ab ba bc", and perhaps its hidden pairs."""
    parts = [GraphPosterior.certain(Graph(NODES, *map(matrix, rest))) for _, *rest in graphs]
    return GraphPosterior.mix(parts, np.array([weight for weight, *_ in graphs]))


def drawn(*graphs, forbidden=NOTHING):
    return repr(posterior(*graphs).supports.draw(NODES, forbidden)).partition(": ")[2][:-1]


def test_supports_add_up_the_graphs_that_make_each_claim():
    mixed = posterior((0.3, "ab"), (0.2, "ab ba"), (0.1, "", "ab"), (0.15, "ab"), (0.25, "cd"))
    assert list(mixed.weights) == pytest.approx([0.45, 0.25, 0.2, 0.1])
    assert [x[0, 1] for x in mixed.supports] == pytest.approx([0.75, 0.45, 0.1])
    assert [x[1, 0] for x in mixed.supports] == pytest.approx([0.75, 0, 0.1])


def test_doubt_about_its_kind_never_deletes_a_link():
    assert drawn((0.3, "ab"), (0.3, "ba"), (0.3, "", "ab"), (0.1, "")) == "a -- b"
    assert drawn((0.4, "ab"), (0.6, "", "ab")) == "a <-> b"
    assert drawn((0.7, "ab"), (0.3, "", "ab")) == "a -> b"
    assert drawn((0.45, "ab"), (0.55, "")) == "no edges"


def test_an_arrow_that_is_drawn_compels_no_other():
    assert drawn((0.5, "ab bc"), (0.5, "ab cb")) == "a -> b, b -- c"


def test_knowledge_directs_a_link_and_keeps_a_pair_apart():
    assert drawn((0.55, "ab"), (0.45, "", "ab"), forbidden=matrix("ba")) == "a -> b"
    assert drawn((1.0, "", "ab"), forbidden=matrix("ab ba")) == "no edges"


def test_majorities_that_go_round_lose_their_weakest_arrow():
    ring = (0.36, "ab bc ac"), (0.33, "bc ca ba"), (0.31, "ca ab cb")
    assert drawn(*ring) == "a -> b, b -> c, a -- c"


def test_the_closest_member_has_the_drawn_edges_and_no_cycle():
    rng = np.random.default_rng(0)
    for _ in range(100):
        dags = [random_dag(6, 9, rng) for _ in range(4)]
        parts = [GraphPosterior.certain(Graph("abcdef", cpdag(dag))) for dag in dags]
        mixed = GraphPosterior.mix(parts, rng.dirichlet(np.ones(4)))
        graph = mixed.supports.draw("abcdef", np.zeros((6, 6), bool))
        dag = Member.closest(graph, mixed).dag
        assert np.array_equal(dag | dag.T, graph.marks != 0) and dag[graph.arrows].all()
        assert not descendants(dag).trace()
