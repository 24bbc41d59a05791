"""Graphs to and from causal-learn, which writes i -> j as `[i, j] = -1` and `[j, i] = 1`."""

from typing import TYPE_CHECKING, Any

from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode

from mc2vae_plugin.graph import Graph

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result


def to_causal_learn(result: "Result | Graph") -> GeneralGraph:
    """Return a result's graph as a `GeneralGraph`, with the same names and undirected edges."""
    graph = result if isinstance(result, Graph) else result.graph
    nodes = {name: GraphNode(name) for name in graph.nodes}
    general = GeneralGraph(list(nodes.values()))
    for cause, effect in graph.directed_edges:
        general.add_directed_edge(nodes[cause], nodes[effect])
    for a, b in graph.undirected_edges:
        general.add_edge(Edge(nodes[a], nodes[b], Endpoint.TAIL, Endpoint.TAIL))
    return general


def from_causal_learn(graph: Any) -> Graph:
    """Convert a `GeneralGraph`, or the `CausalGraph` that PC returns.

    Only a tail opposite an arrowhead claims a cause. Any other edge, such as FCI's `<->` and
    `o->`, becomes undirected.
    """
    general = getattr(graph, "G", graph)
    marks = general.graph
    arrows = (marks == Endpoint.TAIL.value) & (marks == Endpoint.ARROW.value).T
    return Graph(general.get_node_names(), (marks != 0) & ~arrows.T)
