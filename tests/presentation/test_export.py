import json

import networkx as nx
import numpy as np
import pydot
import pytest

from mc2vae_adapters import to_dowhy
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


#: a <-> b, c o-> b and c o-o d
PAG = Graph.from_marks("abcd", [[0, 2, 0, 0], [2, 0, 3, 0], [0, 2, 0, 3], [0, 0, 3, 0]])


def test_every_format_keeps_the_marks():
    assert to_dagitty(PAG).splitlines()[::8] == ["pag {", "}"]
    assert to_dagitty(PAG).splitlines()[5:8] == ['"b" <-@ "c"', '"c" @-@ "d"', '"a" <-> "b"']
    (dot,) = pydot.graph_from_dot_data(to_dot(PAG))
    ends = [(e.get("dir"), e.get("arrowtail"), e.get("arrowhead")) for e in dot.get_edges()]
    assert ends == [
        ("both", "normal", "odot"),
        ("both", "odot", "odot"),
        ("both", "normal", "normal"),
    ]
    arcs = nx.parse_graphml(to_graphml(PAG)).edges
    assert [arcs[tuple(pair)]["symbol"] for pair in ("ab", "cb", "bc")] == ["<->", "o->", "<-o"]
    assert {a + b for a, b, hidden in arcs(data="hidden") if hidden} == {"ab", "ba"}


def test_dagitty_gives_pgmpy_a_hidden_cause_as_a_latent_parent():
    from pgmpy.base import DAG

    parsed = DAG.from_dagitty(to_dagitty(Graph("ab", np.zeros((2, 2)), [[0, 1], [0, 0]])))
    (latent,) = parsed.latents
    assert set(parsed.edges) == {(latent, "a"), (latent, "b")}


def test_each_arc_of_an_undirected_edge_has_its_own_directions_support(plain, redrawn):
    arcs = nx.parse_graphml(to_graphml(redrawn(plain, ("a", "--", "b", 0.9, 0.4, 0)))).edges
    assert [arcs[tuple(pair)]["direction_support"] for pair in ("ab", "ba")] == [0.4, 0]


def test_names_that_dagitty_reserves_become_labels():
    graph = Graph(["node", "node_", "graph"], [[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    assert to_dagitty(graph).splitlines()[1:-1] == [
        '"node__" [label="node"]',
        '"node_"',
        '"graph_" [label="graph"]',
        '"node__" -> "node_"',
        '"node__" -> "graph_"',
    ]


def test_a_likely_hidden_cause_beside_an_arrow_is_not_lost(plain, redrawn):
    arrows = [(a, "->", b, 1, 0.9, 0.8) for a, b in ("ab", "ac", "bc")]
    result = redrawn(plain, *arrows, ("c", "->", "d", 1, 0.9, 0.4))
    lines = to_dagitty(result).splitlines()
    assert {'"a" -> "b"', '"a" <-> "b"', '"c" -> "d"'} <= set(lines) and '"c" <-> "d"' not in lines
    assert to_dot(result).count("dir=both") == 3
    dag, _ = to_dowhy(result)
    assert set(dag.predecessors("b")) == {"a", "hidden(a, b)", "hidden(b, c)"}
    assert set(dag.predecessors("d")) == {"c"}
    assert "links a, b and c (3 of their 3 pairs; mean support 80%)" in repr(result)
