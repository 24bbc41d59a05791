"""Markov equivalence, on boolean matrices.

`[i, j]` alone is the arrow i -> j; with `[j, i]` it is an undirected edge.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.kernels import kernel


def colliders(graph: Bools) -> Bools:
    """Return the arrows i -> j that meet another arrow k -> j, with i and k not adjacent."""
    arrows = graph & ~graph.T
    return arrows & _chain(_apart(graph), arrows)


def cpdag(dag: Bools) -> Bools:
    """Return the DAG's equivalence class: only arrows that every member shares are kept."""
    return propagate((dag | dag.T) & ~colliders(dag).T)


@kernel
def propagate(graph: Bools) -> Bools:
    """Add the arrows without which a cycle or a new collider would arise (Meek 1995)."""
    graph, nodes = graph.copy(), len(graph)
    while True:
        forced = [
            (a, b)
            for a in range(nodes)
            for b in range(nodes)
            if graph[a, b] and graph[b, a] and _is_forced(graph, a, b)
            if not _is_forced(graph, b, a)  # only an inconsistent graph forces both ways
        ]
        if not forced:
            return graph
        for a, b in forced:
            graph[b, a] = False


@kernel
def _is_forced(graph: Bools, a: int, b: int) -> bool:
    """Tell whether one of Meek's four rules turns a -- b into a -> b."""
    for c in range(len(graph)):
        if graph[c, a] > graph[a, c] and not (graph[c, b] or graph[b, c]):
            return True
        if graph[c, b] > graph[b, c] and (graph[a, c] or graph[c, a]):
            if graph[a, c] > graph[c, a]:
                return True
            for d in range(len(graph)):
                if d not in (b, c) and graph[a, d] and graph[d, a]:
                    beside = graph[a, c] and not (graph[c, d] or graph[d, c])
                    if beside and graph[d, b] > graph[b, d]:
                        return True
                    if graph[d, c] > graph[c, d] and not (graph[b, d] or graph[d, b]):
                        return True
    return False


def extend(graph: Bools) -> Bools | None:
    """Direct every undirected edge, with no cycle or new collider, or return None if none can.

    Dor and Tarsi (1992): repeatedly remove a node that can be a sink.
    """
    dag, rest = graph & ~graph.T, graph.copy()
    apart = _apart(graph)
    left = list(range(len(graph)))[::-1]
    while left:
        for node in left:
            lines = rest[node] & rest[:, node]
            if not (rest[node] & ~lines).any() and not apart[lines][:, rest[:, node]].any():
                break
        else:
            return None
        dag[lines, node] = True
        rest[node] = rest[:, node] = False
        left.remove(node)
    return dag


def descendants(graph: Bools) -> Bools:
    """Return `[i, j]`: whether a path leads from i to j. Undirected edges lead both ways."""
    reach = graph.copy()
    while not np.array_equal(further := reach | _chain(reach, reach), reach):
        reach = further
    return reach


def _apart(graph: Bools) -> Bools:
    return ~(graph | graph.T | np.eye(len(graph), dtype=bool))


def _chain(first: Bools, second: Bools) -> Bools:
    # NumPy multiplies booleans without BLAS, which is far slower on large graphs.
    return np.asarray(first.astype(np.float32) @ second.astype(np.float32) > 0)
