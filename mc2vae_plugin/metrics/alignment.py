"""Graphs in any form, as matrices over the same nodes."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph


def aligned(estimate: Any, truth: Any) -> tuple[Bools, Bools]:
    """Return both graphs as matrices over the same nodes, in the truth's order."""
    (ours, found), (theirs, true) = _read(estimate, "estimate"), _read(truth, "truth")
    if ours is not None and theirs is not None:
        if sorted(ours) != sorted(theirs):
            raise InputError(
                f"The graphs must have the same nodes, isolated ones included, but only the "
                f"estimate has {sorted(set(ours) - set(theirs))} and only the truth has "
                f"{sorted(set(theirs) - set(ours))}."
            )
        order = pd.Index(ours).get_indexer(pd.Index(theirs))
        found = found[np.ix_(order, order)]
    if found.shape != true.shape:
        raise InputError(f"The estimate has {len(found)} nodes, but the truth has {len(true)}.")
    return found, true


def _read(graph: Any, role: str) -> tuple[list[str] | None, Bools]:
    """Return the nodes' names, if there are any, and the matrix without self-loops."""
    names: list[Any] | None = None
    if isinstance(graph, nx.Graph):
        numbered = set(graph) == set(range(len(graph)))  # numbers are positions in a bare matrix
        names = sorted(graph) if numbered else list(graph)
        graph = [[graph.has_edge(a, b) for b in names] for a in names]
    elif isinstance(graph, pd.DataFrame):
        if set(graph.index) == set(graph.columns):
            graph = graph.loc[graph.columns]
        elif not isinstance(graph.index, pd.RangeIndex):
            raise InputError(f"The {role}'s rows and columns must carry the same node names.")
        names = None if isinstance(graph.columns, pd.RangeIndex) else list(graph.columns)
    elif isinstance(named := getattr(graph, "graph", graph), Graph):
        names, graph = named.nodes, named.adjacency
    matrix = _edge_matrix(graph, role)
    if names is None:
        return None, matrix
    return Graph(map(str, names), matrix).nodes, matrix


def _edge_matrix(values: Any, role: str) -> Bools:
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {role} must be a Graph, a result, a networkx graph or a square matrix of "
            f"numbers, but this {type(values).__name__} is none of them."
        ) from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or np.isnan(matrix).any():
        raise InputError(
            f"The {role} must be a square matrix without NaN; its shape is {matrix.shape}."
        )
    if ((matrix == 1) & (matrix.T == -1)).any():
        raise InputError(
            f"The {role} has 1 opposite -1, as causal-learn writes an arrow. Convert its graph "
            f"with mc2vae_adapters.from_causal_learn."
        )
    return np.asarray((matrix != 0) & ~np.eye(len(matrix), dtype=bool))
