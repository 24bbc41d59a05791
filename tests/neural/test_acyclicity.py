import networkx as nx
import numpy as np
import pytest
import torch

from mc2vae_plugin.methods.acyclicity import acyclicity, strongest_dag


def test_a_two_cycle_costs_what_the_formula_gives_by_hand():
    weights = torch.tensor([[0.0, 0.5], [-2.0, 0.0]])
    # (I + 3 A∘A)² has the diagonal 1 + 9 * 0.25 * 4
    assert acyclicity(weights, c=6) == pytest.approx(18)


@pytest.mark.parametrize("seed", range(20))
def test_the_penalty_is_zero_exactly_on_dags(seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 1, (5, 5)) * (rng.random((5, 5)) < 0.2)
    is_dag = nx.is_directed_acyclic_graph(nx.DiGraph(weights))
    assert (acyclicity(torch.tensor(weights), c=5) < 1e-12) == is_dag


def test_a_cycle_loses_its_weakest_edge_and_faint_edges_go():
    weights = np.array([[0.9, 0.8, 0.05], [0, 0, -0.7], [0.3, 0, 0]])
    assert np.argwhere(strongest_dag(weights, 0.1)).tolist() == [[0, 1], [1, 2]]
