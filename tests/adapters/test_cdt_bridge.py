import networkx as nx
import pandas as pd
import pytest

import mc2vae_adapters
from mc2vae_adapters.toolkits import import_cdt
from mc2vae_plugin import Knowledge
from mc2vae_plugin.errors import InputError


@pytest.fixture
def model():
    return mc2vae_adapters.cdt.MC2VAEModel(channels="prefix")


def test_predicts_a_graph_that_cdt_can_score(model, noisy):
    cdt = import_cdt()
    assert isinstance(model, cdt.causality.graph.model.GraphModel)
    assert cdt.metrics.SHD(noisy.truth.to_networkx(), model.predict(noisy.table)) == 0
    assert model.result.graph == noisy.truth


def test_a_skeleton_limits_the_edges(model, noisy):
    skeleton = nx.Graph(noisy.truth.directed_edges)
    assert set(model.predict(noisy.table, skeleton).edges) == set(noisy.truth.directed_edges)
    skeleton.remove_node("memory")
    assert model.predict(noisy.table, skeleton).degree["memory"] == 0


def test_a_directed_graph_is_oriented_afresh(model, noisy):
    backwards = noisy.truth.to_networkx().reverse()
    assert set(model.predict(noisy.table, backwards).edges) == set(noisy.truth.directed_edges)
    assert backwards.has_edge("memory", "tau")


def test_knowledge_and_a_skeleton_combine(noisy):
    channels = {"tau": ["tau_*"], "memory": ["memory_*"], "genes": ["genes_*"]}
    model = mc2vae_adapters.cdt.MC2VAEModel(channels, knowledge=Knowledge([["memory"], ["tau"]]))
    assert list(model.predict(noisy.table, nx.Graph([("tau", "memory")])).edges) == [
        ("memory", "tau")
    ]


def test_plain_columns_keep_their_labels_and_an_open_edge_is_two_arcs(noisy):
    table = pd.DataFrame(noisy.latents[["tau", "memory"]].to_numpy(), columns=[7, 3])
    found = mc2vae_adapters.cdt.MC2VAEModel().predict(table, nx.Graph([(7, 3), (3, 3)]))
    assert set(found.edges) == {(7, 3), (3, 7)}


def test_a_graph_over_other_nodes_is_refused(model, noisy):
    with pytest.raises(InputError, match="tau_0"):
        model.predict(noisy.table, nx.Graph([("tau_0", "memory")]))
