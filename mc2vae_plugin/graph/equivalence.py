"""Markov equivalence, on boolean matrices.

`[i, j]` alone is the arrow i -> j; with `[j, i]` it is an undirected edge.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools


def colliders(graph: Bools) -> Bools:
    """Return the arrows i -> j that meet another arrow k -> j, with i and k not adjacent."""
    arrows = graph & ~graph.T
    return arrows & _chain(_apart(graph), arrows)


def cpdag(dag: Bools) -> Bools:
    """Return the DAG's equivalence class: only arrows that every member shares are kept."""
    return propagate((dag | dag.T) & ~colliders(dag).T)


def propagate(graph: Bools) -> Bools:
    """Add the arrows without which a cycle or a new collider would arise (Meek 1995)."""
    graph = graph.copy()
    apart = _apart(graph)
    while True:
        arrows, lines = graph & ~graph.T, graph & graph.T
        forced = lines & (_chain(arrows.T, apart) | _chain(arrows, arrows))  # rules 1 and 2
        if not forced.any():
            for a, b in np.argwhere(lines & _chain(graph | graph.T, arrows)):
                into_b = ~apart[a] & arrows[:, b]
                beside = into_b & lines[a]
                rule_3 = apart[beside][:, beside].any()
                rule_4 = arrows[lines[a] & apart[b]][:, into_b].any()
                forced[a, b] = rule_3 or rule_4
        forced &= ~forced.T  # only an inconsistent graph forces both ways
        if not forced.any():
            return graph
        graph &= ~forced.T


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
