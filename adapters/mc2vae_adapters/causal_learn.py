"""Graphs to and from causal-learn, whose `[i, j]` is the mark at i: the transpose of ours."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph, Mark

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result

_ENDPOINTS = {
    Mark.NONE: Endpoint.NULL.value,
    Mark.TAIL: Endpoint.TAIL.value,
    Mark.ARROW: Endpoint.ARROW.value,
    Mark.CIRCLE: Endpoint.CIRCLE.value,
}


def to_causal_learn(result: "Result | Graph") -> GeneralGraph:
    """Return a result's graph as a `GeneralGraph`, with the same names and marks."""
    graph = result if isinstance(result, Graph) else result.graph
    nodes = {name: GraphNode(name) for name in graph.nodes}
    general = GeneralGraph(list(nodes.values()))
    # Adding the arrows one by one fills causal-learn's cache of ancestors.
    for cause, effect in graph.directed_edges:
        general.add_directed_edge(nodes[cause], nodes[effect])
    for mark, endpoint in _ENDPOINTS.items():
        general.graph[mark == graph.marks.T] = endpoint
    return general


def from_causal_learn(graph: Any) -> Graph:
    """Convert a `GeneralGraph`, or what `pc`, `fci` or `ges` returns, keeping every mark."""
    general = _general_graph(graph)
    endpoints = general.graph.T
    if not np.isin(endpoints, list(_ENDPOINTS.values())).all():
        raise InputError("A graph holds one edge a pair, but this one joins a pair twice.")
    marks = np.select([endpoints == code for code in _ENDPOINTS.values()], list(_ENDPOINTS))
    return Graph.from_marks(general.get_node_names(), marks)


def _general_graph(found: Any) -> GeneralGraph:
    match found:
        case (GeneralGraph() as general, _):  # fci
            return general
        case Mapping() if isinstance(found.get("G"), GeneralGraph):  # ges
            return found["G"]
    general = getattr(found, "G", found)
    if not isinstance(general, GeneralGraph):
        raise InputError(
            f"from_causal_learn takes a GeneralGraph, or what pc, fci or ges returns, but got a "
            f"{type(found).__name__}."
        )
    return general
