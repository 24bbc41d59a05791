import pandas as pd

from mc2vae_benchmarks.grid.scoring import score
from mc2vae_benchmarks.scenarios.problem import Reference
from mc2vae_plugin.graph import Graph

CHAIN = Graph("abc", [[0, 1, 0], [0, 0, 1], [0, 0, 0]])
BACKWARDS = Graph("abc", CHAIN.adjacency.T)
NO_LATENTS = pd.DataFrame()


def test_a_baselines_dag_becomes_its_cpdag_and_ours_does_not():
    reference = Reference(CHAIN, as_cpdag=True)
    assert score("lingam", BACKWARDS, NO_LATENTS, reference)["shd"] == 0
    ours = score("mc2vae", CHAIN, NO_LATENTS, reference)
    assert (ours["shd"], ours["unsupported"], ours["unorientable"]) == (2, 2, 2)


def test_against_a_dag_every_arrow_counts():
    assert score("lingam", BACKWARDS, NO_LATENTS, Reference(CHAIN, as_cpdag=False))["reversed"] == 2


def test_unspecified_pairs_are_not_scored():
    found = Graph("abc", [[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    scores = score("pc", found, NO_LATENTS, Reference(CHAIN, False, unspecified_among=("a", "c")))
    assert (scores["extra"], scores["missing"], scores["precision"]) == (0, 1, 1.0)


def test_without_a_reference_edges_are_only_counted():
    assert score("pc", CHAIN, NO_LATENTS, None) == {"edges": 2}
