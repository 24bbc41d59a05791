"""How far an estimated graph, or estimated latents, lie from the truth."""

from dataclasses import dataclass
from typing import Any, Literal

import networkx as nx
import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph, equivalence


@dataclass(frozen=True)
class Comparison:
    """Each pair of nodes whose edge differs counts once in `shd`, and in one of the five counts."""

    shd: int
    #: An edge is right only if its direction, or its lack of one, matches too.
    precision: float
    recall: float
    f1: float
    #: Directions are ignored.
    skeleton_precision: float
    skeleton_recall: float
    skeleton_f1: float
    #: Undirected edges are ignored.
    arrow_precision: float
    arrow_recall: float
    arrow_f1: float
    #: Edges of the truth alone, and of the estimate alone.
    missing: int
    extra: int
    #: True arrows that the estimate turns round, and that it leaves undirected.
    reversed: int
    undecided: int
    #: Arrows on edges that the truth leaves undirected.
    unsupported: int


def compare(estimate: Any, truth: Any, *, cpdag: bool = False) -> Comparison:
    """Score `estimate` against `truth`, or with `cpdag=True` against its equivalence class.

    Each is a `Graph`, a result, a networkx graph, or a matrix in which `[i, j] != 0` means i -> j
    and an undirected edge sets both entries. Nodes match by name, or by position in a bare matrix.
    """
    found, true = _aligned(estimate, truth)
    if cpdag:
        if not _is_dag(true):
            raise InputError("cpdag=True needs a truth without cycles or undirected edges.")
        true = equivalence.cpdag(true)
    pairs = np.triu_indices(len(true), 1)
    # One code a pair: 0 for no edge, 1 and 2 for the two arrows, 3 for an undirected edge.
    ours, theirs = (graph[pairs] + 2 * graph.T[pairs] for graph in (found, true))
    table = np.bincount(4 * ours + theirs, minlength=16).reshape(4, 4)
    n_found, n_true, arrows = table[1:].sum(), table[:, 1:].sum(), slice(1, 3)
    return Comparison(
        int(table.sum() - table.trace()),
        *_rates(table[1:, 1:].trace(), n_found, n_true),
        *_rates(table[1:, 1:].sum(), n_found, n_true),
        *_rates(table[arrows, arrows].trace(), table[arrows].sum(), table[:, arrows].sum()),
        missing=int(table[0, 1:].sum()),
        extra=int(table[1:, 0].sum()),
        reversed=int(table[1, 2] + table[2, 1]),
        undecided=int(table[3, arrows].sum()),
        unsupported=int(table[arrows, 3].sum()),
    )


def equivalence_class(graph: Graph) -> Graph:
    """Return a DAG's CPDAG. A graph with undirected edges or cycles comes back as it is."""
    matrix = graph.adjacency != 0
    return Graph(graph.nodes, equivalence.cpdag(matrix)) if _is_dag(matrix) else graph


def adjustment_distance(
    estimate: Any, truth: Any, strategy: Literal["parent", "ancestor", "oset"] = "parent"
) -> float:
    """Return the share of ordered pairs whose effect `estimate` would identify wrongly.

    This is gadjid's adjustment identification distance. It is NaN if a graph has a directed cycle.
    """
    import gadjid

    if strategy not in ("parent", "ancestor", "oset"):
        raise InputError(f"strategy must be 'parent', 'ancestor' or 'oset', not {strategy!r}.")
    found, true = _aligned(estimate, truth)
    if not all(_is_dag(graph & ~graph.T) for graph in (found, true)):
        return float("nan")
    if len(true) < 2:
        return 0.0
    coded = [graph.astype(np.int8) + (graph & graph.T) for graph in (true, found)]
    distance, _ = getattr(gadjid, f"{strategy}_aid")(*coded, edge_direction="from row to column")
    return float(distance)


def latent_recovery(estimate: pd.DataFrame, truth: pd.DataFrame) -> "pd.Series[float]":
    """Return each true latent's correlation with its best linear match in the same channel.

    Sign, scale and rotation within a channel (`name`, `name.2`, ...) cannot be identified, and
    do not count. Subjects match by index, and those with gaps are left out.
    """
    ours, theirs = _channel_of(estimate), _channel_of(truth)
    if absent := sorted(set(theirs) - set(ours)):
        raise InputError(f"The estimate has no latent for {absent}; it has {list(estimate)}.")
    estimate, truth = estimate.align(truth, join="inner", axis=0)
    if len(truth) < 3:
        raise InputError("The two tables of latents share under three subjects: index them alike.")
    recovery = []
    for (_, latent), channel in zip(truth.items(), theirs, strict=True):
        block = estimate.loc[:, [owner == channel for owner in ours]]
        values = np.column_stack([latent, block]).astype(float)
        values = values[np.isfinite(values).all(axis=1)]
        values -= values.mean(axis=0)
        target, predictors = values[:, 0], values[:, 1:]
        fitted = predictors @ np.linalg.lstsq(predictors, target)[0]
        recovery.append(np.linalg.norm(fitted) / np.linalg.norm(target))
    return pd.Series(recovery, index=truth.columns, dtype=float)


def _channel_of(latents: pd.DataFrame) -> list[str]:
    names = [str(name) for name in latents.columns]
    parts = [name.rpartition(".") for name in names]
    return [
        stem if number.isdigit() and stem in names else name
        for name, (stem, _, number) in zip(names, parts, strict=True)
    ]


def _rates(right: int, n_found: int, n_true: int) -> tuple[float, float, float]:
    """Precision, recall and F1. Two empty sets agree fully; otherwise 0 / 0 is 0."""
    if not n_found and not n_true:
        return 1.0, 1.0, 1.0
    precision, recall = right / max(n_found, 1), right / max(n_true, 1)
    return float(precision), float(recall), float(2 * right / (n_found + n_true))


def _is_dag(graph: Bools) -> bool:
    return not equivalence.descendants(graph).diagonal().any()


def _aligned(estimate: Any, truth: Any) -> tuple[Bools, Bools]:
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
