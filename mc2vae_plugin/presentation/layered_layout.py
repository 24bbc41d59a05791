"""A layered drawing of a graph, causes above effects (after Sugiyama, Tagawa and Toda 1981).

Each row holds boxes side by side. An edge that skips rows gets a narrow slot of its own in each
of them and bends only between rows, so that it never passes through a box.
"""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression, linprog

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import extend
from mc2vae_plugin.presentation.placement import BOX_SPACING, Placement, shelved

# Lengths are in points.
SLOT_SPACING = 11.0
ROW_SPACING = 88.0
PORT_SPACING = 26.0
SWEEPS = 12


def lay_out_in_layers(adjacency: Bools, widths: Floats, height: float) -> Placement:
    """Place boxes of the given widths. Undirected edges and cycles are allowed."""
    pairs = _downward_pairs(adjacency)
    levels = _levels(len(adjacency), pairs)
    rows, chains = _with_slots(levels, pairs)
    links = [link for chain in chains for link in pairwise(chain)]
    rows = _untangled(rows, links)
    x = _spread(rows, links, widths)
    tops = _row_tops(rows, links, x, height)

    centres = np.column_stack([x[: len(widths)], tops[levels] + height / 2])
    isolated = np.setdiff1d(np.arange(len(widths)), pairs)
    span = float(np.ptp(x)) + widths.max()
    below = tops[-1] + height + BOX_SPACING * 1.5 if pairs else 0.0
    centres[isolated] = shelved(widths[isolated], height, span) + np.array([x.mean(), below])

    ports = _ports(links, x, widths)
    routes = {}
    for chain in chains:
        points = []
        for level, (a, b) in enumerate(pairwise(chain), start=levels[chain[0]]):
            points += [(ports[a, b], tops[level] + height), (ports[b, a], tops[level + 1])]
        # Each bend leaves and arrives vertically, so it joins the straight runs without a kink.
        bends = np.repeat(np.reshape(points, (-1, 2, 2)), 2, axis=1)
        bends[:, 1:3, 1] = bends[:, :, 1].mean(axis=1, keepdims=True)
        routes[chain[0], chain[-1]] = bends
    return Placement(centres, routes)


def _downward_pairs(adjacency: Bools) -> list[tuple[int, int]]:
    """Return each adjacent pair once, pointed so that no cycle remains and arrows mostly agree."""
    dag = extend(adjacency)
    if dag is None:
        dag = adjacency & ~adjacency.T
    arrows = nx.from_numpy_array(dag.astype(int), create_using=nx.DiGraph)
    # Reversed post-order is topological, and in a cyclic graph only back edges run against it.
    rank = np.argsort(list(nx.dfs_postorder_nodes(arrows))[::-1])
    joined = np.argwhere((adjacency | adjacency.T) & (rank[:, None] < rank))
    return [(int(a), int(b)) for a, b in joined]


def _levels(size: int, pairs: Sequence[tuple[int, int]]) -> Ints:
    """Choose rows that make the edges shortest in all: a linear programme with whole solutions."""
    if not pairs:
        return np.zeros(size, dtype=np.int64)
    identity = sparse.identity(size, format="csr")
    upper, lower = np.array(pairs).T
    lengths = identity[lower] - identity[upper]
    # The small cost on every level lifts each component to the top row.
    cost = np.asarray(lengths.sum(axis=0)).ravel() + 0.5 / size
    solution = linprog(cost, A_ub=-lengths, b_ub=-np.ones(len(pairs)), method="highs-ds")
    return np.asarray(np.rint(solution.x), dtype=np.int64)


def _with_slots(
    levels: Ints, pairs: Sequence[tuple[int, int]]
) -> tuple[list[list[int]], list[list[int]]]:
    """Return the rows and each edge's chain of members. Slots are numbered after the boxes."""
    level_of = levels.tolist()
    chains = []
    for a, b in pairs:
        first = len(level_of)
        level_of += range(levels[a] + 1, levels[b])
        chains.append([a, *range(first, len(level_of)), b])
    joined: nx.Graph[int] = nx.Graph(link for chain in chains for link in pairwise(chain))
    rows: list[list[int]] = [[] for _ in range(levels.max() + 1)]
    for member in nx.dfs_preorder_nodes(joined):  # keeps components apart and trees uncrossed
        rows[level_of[member]].append(member)
    return rows, chains


def _untangled(rows: list[list[int]], links: Sequence[tuple[int, int]]) -> list[list[int]]:
    """Sort each row by its neighbours' mean place, down and up in turn; keep the best order."""
    joined: nx.DiGraph[int] = nx.DiGraph(links)
    place = {member: i for row in rows for i, member in enumerate(row)}

    def crossings() -> int:
        count = 0
        for row in rows:
            ends = np.array([p for a in row for p in sorted(place[b] for b in joined.succ[a])])
            count += int(np.triu(ends[:, None] > ends).sum())
        return count

    best, fewest = list(rows), crossings()
    for sweep in range(SWEEPS):
        if not fewest:
            break
        neighbours = joined.succ if sweep % 2 else joined.pred
        for level in range(len(rows))[:: -1 if sweep % 2 else 1]:
            row = rows[level][:: -1 if sweep % 4 > 1 else 1]  # ties are tried both ways
            pulls = {m: sum(place[n] for n in ns) / len(ns) for m in row if (ns := neighbours[m])}
            moving = iter(sorted(pulls, key=pulls.__getitem__))
            rows[level] = [next(moving) if m in pulls else m for m in rows[level]]
            place.update({member: i for i, member in enumerate(rows[level])})
        if (count := crossings()) < fewest:
            best, fewest = list(rows), count
    return best


def _spread(rows: list[list[int]], links: Sequence[tuple[int, int]], widths: Floats) -> Floats:
    """Minimise the links' squared sideways runs, one row at a time, keeping order and spacing."""
    size = max(len(widths), np.max(links, initial=0) + 1)
    x = np.zeros(size)
    if not links:
        return x
    room = np.append(widths + BOX_SPACING, np.full(size - len(widths), SLOT_SPACING))
    ends = np.array(links).T
    stiffness = 3.0 ** (ends >= len(widths)).sum(axis=0)  # long edges should run straight
    springs = sparse.csr_array((stiffness, tuple(ends)), shape=(size, size))
    springs = springs + springs.T
    totals = springs.sum(axis=1) + 0.01  # a faint pull to the middle gathers the components
    steps = [(row, springs[row], np.cumsum(room[row]) - room[row] / 2) for row in rows]
    for _ in range(2 * SWEEPS):
        for row, pulls, packed in steps + steps[::-1]:
            slack = isotonic_regression(pulls @ x / totals[row] - packed, weights=totals[row])
            x[row] = slack.x + packed
    return x


def _row_tops(
    rows: list[list[int]], links: Sequence[tuple[int, int]], x: Floats, height: float
) -> Floats:
    """Leave more room under a row whose edges run far sideways, lest they merge into one band."""
    level = {member: i for i, row in enumerate(rows) for member in row}
    runs = np.zeros(len(rows))
    for a, b in links:
        runs[level[b]] = max(runs[level[b]], abs(x[a] - x[b]))
    steps = height + np.clip(0.3 * runs, ROW_SPACING, 4 * ROW_SPACING)
    return np.asarray(np.cumsum(steps) - steps[0])


def _ports(
    links: Sequence[tuple[int, int]], x: Floats, widths: Floats
) -> dict[tuple[int, int], float]:
    """Return where each link meets each of its members, spread along the side of a box."""
    joined: nx.DiGraph[int] = nx.DiGraph(links)
    ports = {}
    for member in joined:
        for side in (joined.pred[member], joined.succ[member]):
            room = widths[member] - 8 if member < len(widths) else 0.0
            step = min(PORT_SPACING, room / max(len(side), 1))
            for i, other in enumerate(sorted(side, key=x.__getitem__)):
                ports[member, other] = x[member] + step * (i - (len(side) - 1) / 2)
    return ports
