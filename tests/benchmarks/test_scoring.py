import pandas as pd

from mc2vae_benchmarks.grid.scoring import score, score_lagged
from mc2vae_benchmarks.scenarios.dataset import Reference
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.metrics import Truth

CHAIN = Graph("abc", [[0, 1, 0], [0, 0, 1], [0, 0, 0]])
BACKWARDS = Graph("abc", CHAIN.adjacency.T)
NO_LATENTS = pd.DataFrame()


def test_a_baselines_dag_becomes_its_cpdag_and_ours_does_not():
    reference = Reference.of_graph(CHAIN, as_cpdag=True)
    assert score("lingam", BACKWARDS, NO_LATENTS, reference)["shd"] == 0
    ours = score("mc2vae", CHAIN, NO_LATENTS, reference)
    assert (ours["shd"], ours["unsupported"], ours["unorientable"]) == (2, 2, 2)


def test_against_a_dag_every_arrow_counts():
    reference = Reference.of_graph(CHAIN, as_cpdag=False)
    assert score("lingam", BACKWARDS, NO_LATENTS, reference)["reversed"] == 2


def test_unspecified_pairs_are_not_scored():
    found = Graph("abc", [[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    reference = Reference(Truth.from_graph(CHAIN), CHAIN, unspecified_among=("a", "c"))
    scores = score("pc", found, NO_LATENTS, reference)
    assert (scores["extra"], scores["missing"], scores["precision"]) == (0, 1, 1.0)


def test_without_a_reference_edges_are_only_counted():
    assert score("pc", CHAIN, NO_LATENTS, None) == {"edges": 2}


def test_claims_are_counted_on_the_graph_as_drawn():
    scores = score("lingam", BACKWARDS, NO_LATENTS, Reference.of_graph(CHAIN, as_cpdag=True))
    assert (scores["shd"], scores["wrong_arrows"]) == (0, 2)


def test_a_partial_reference_gives_claims_and_no_shd():
    truth = Truth.from_reference({"impossible": [["b", "a"]], "present": [["a", "c"]]}, "abc")
    scores = score("pc", CHAIN, NO_LATENTS, Reference(truth))
    assert (scores["right_arrows"], scores["missed_links"]) == (1, 1) and "shd" not in scores


def test_lagged_edges_count_by_direction_and_without_persistence():
    reference = Reference(Truth.from_graph(CHAIN), lagged_edges=frozenset([("a", "b"), ("b", "c")]))
    edges = pd.DataFrame({"source": list("aabc"), "target": list("abab")})
    assert score_lagged(edges, reference) == {"lagged_found": 1, "lagged_false": 2}
