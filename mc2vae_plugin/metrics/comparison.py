"""How far an estimated graph lies from the true one."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph, equivalence
from mc2vae_plugin.metrics.alignment import aligned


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
    found, true = aligned(estimate, truth)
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
    found, true = aligned(estimate, truth)
    if not all(_is_dag(graph & ~graph.T) for graph in (found, true)):
        return float("nan")
    if len(true) < 2:
        return 0.0
    coded = [graph.astype(np.int8) + (graph & graph.T) for graph in (true, found)]
    distance, _ = getattr(gadjid, f"{strategy}_aid")(*coded, edge_direction="from row to column")
    return float(distance)


def _rates(right: int, n_found: int, n_true: int) -> tuple[float, float, float]:
    """Precision, recall and F1. Two empty sets agree fully; otherwise 0 / 0 is 0."""
    if not n_found and not n_true:
        return 1.0, 1.0, 1.0
    precision, recall = right / max(n_found, 1), right / max(n_true, 1)
    return float(precision), float(recall), float(2 * right / (n_found + n_true))


def _is_dag(graph: Bools) -> bool:
    return not equivalence.descendants(graph).diagonal().any()
