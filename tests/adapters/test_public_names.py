import networkx as nx
import pytest

import mc2vae_adapters


def test_every_public_name_loads():
    names = mc2vae_adapters.__all__
    assert [getattr(mc2vae_adapters, name).__name__ for name in names] == names
    with pytest.raises(AttributeError, match="to_tetrad"):
        _ = mc2vae_adapters.to_tetrad


def test_graph_text_reaches_networkx(noisy, noisy_result):
    graph = nx.parse_graphml(mc2vae_adapters.to_graphml(noisy_result))
    assert set(graph.edges) == set(noisy.truth.directed_edges)
