import json

import networkx as nx
import numpy as np
import pydot
import pytest

from mc2vae_plugin import Graph
from mc2vae_plugin.presentation.export import to_dagitty, to_dot, to_graphml, to_json

# Both parsers call pyparsing by its older names.
pytestmark = pytest.mark.filterwarnings("ignore:.* deprecated.* use")


def test_graphml_gives_networkx_the_names_arcs_and_values(awkward):
    graph = nx.parse_graphml(to_graphml(awkward))
    assert list(graph) == awkward.graph.nodes
    np.testing.assert_array_equal(nx.to_numpy_array(graph, weight=None), awkward.graph.adjacency)
    for edge in awkward.edges.itertuples():
        values = graph.edges[edge.source, edge.target]
        assert (values["weight"], values["support"]) == (edge.weight, edge.support)
        assert values["directed"] is edge.directed


def test_graphml_stays_valid_with_a_control_character():
    text = to_graphml(Graph(["a\x01", "b"], [[0, 1], [0, 0]]))
    assert list(nx.parse_graphml(text).edges) == [(r"a\x01", "b")]


def test_dot_gives_pydot_the_names_and_arrows(awkward):
    (graph,) = pydot.graph_from_dot_data(to_dot(awkward))
    # Graphviz escapes a quote and a backslash as JSON does.
    names = [json.loads(n.get_name()) for n in graph.get_nodes() if n.get_name() != "node"]
    edges = [
        (json.loads(e.get_source()), json.loads(e.get_destination()), e.get("dir") != "none")
        for e in graph.get_edges()
    ]
    assert names == awkward.graph.nodes
    assert edges == list(awkward.edges[["source", "target", "directed"]].itertuples(False, None))
    weights = [float(edge.get("label").strip('"')) for edge in graph.get_edges()]
    assert weights == pytest.approx(list(awkward.edges["weight"]), abs=0.005)


def test_dagitty_gives_pgmpy_the_names_and_arrows():
    from pgmpy.base import DAG

    names = ["blood pressure", "p44/42", "=1+1", "alone"]
    graph = Graph(names, [[0, 0, 1, 0], [1, 0, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    parsed = DAG.from_dagitty(to_dagitty(graph))
    assert set(parsed.nodes) == set(names)
    assert set(parsed.edges) == set(graph.directed_edges)


def test_dagitty_writes_an_undirected_edge_in_a_pdag_and_escapes_quotes():
    graph = Graph(['<b>=1+1"', "b"], [[0, 1], [1, 0]])
    lines = ["pdag {", r'"<b>=1+1\""', '"b"', r'"<b>=1+1\"" -- "b"', "}"]
    assert to_dagitty(graph).splitlines() == lines


def test_json_holds_the_edges_table(awkward, empty):
    content = json.loads(to_json(awkward), parse_constant=pytest.fail)
    assert content["nodes"] == awkward.graph.nodes
    assert [edge["weight"] for edge in content["edges"]] == list(awkward.edges["weight"])
    assert json.loads(to_json(empty)) == {"nodes": ["a", "b", "c"], "edges": []}
