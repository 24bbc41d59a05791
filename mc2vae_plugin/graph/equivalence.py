"""Markov equivalence, on boolean matrices.

`[i, j]` alone is the arrow i -> j; with `[j, i]` it is an undirected edge.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.kernels import in_place


def colliders(graph: Bools) -> Bools:
    """Return the arrows i -> j that meet another arrow k -> j, with i and k not adjacent."""
    arrows = graph & ~graph.T
    return arrows & _chain(_apart(graph), arrows)


def cpdag(dag: Bools) -> Bools:
    """Return the DAG's equivalence class: only arrows that every member shares are kept."""
    return propagate((dag | dag.T) & ~colliders(dag).T)


def propagate(graph: Bools) -> Bools:
    """Add the arrows without which a cycle or a new collider would arise (Meek 1995)."""
    graph, forced = graph.copy(), np.zeros(graph.shape, dtype=bool)
    while _force(graph, forced):
        pass
    return graph


@in_place
def _force(graph: Bools, forced: Bools) -> bool:
    """Direct each a -- b that one of Meek's four rules turns into a -> b; tell if there was any."""
    nodes, changed = len(graph), False
    for a in range(nodes):
        for b in range(nodes):
            found = False
            for c in range(nodes * (graph[a, b] & graph[b, a])):
                found |= (graph[c, a] > graph[a, c]) & ~(graph[c, b] | graph[b, c])
                into_b = (graph[c, b] > graph[b, c]) & (graph[a, c] | graph[c, a])
                found |= into_b & (graph[a, c] > graph[c, a])
                for d in range(nodes * into_b):
                    beside = graph[a, c] & ~(graph[c, d] | graph[d, c])
                    beside &= graph[d, b] > graph[b, d]
                    behind = (graph[d, c] > graph[c, d]) & ~(graph[b, d] | graph[d, b])
                    found |= (d != b) & (d != c) & graph[a, d] & graph[d, a] & (beside | behind)
            forced[a, b] = found
    for a in range(nodes):
        for b in range(nodes):
            if forced[a, b] > forced[b, a]:  # only an inconsistent graph forces both ways
                graph[b, a], changed = False, True
    return changed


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
