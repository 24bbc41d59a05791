"""Promising changes to a fitted DAG, ranked without refitting.

Every move first widens the DAG so that it still holds the fitted distribution, then takes one
Newton step in the parameters nearby, then drops the edges that no longer earn their price.
"""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, inverse, kernel, solve
from mc2vae_plugin.structure.likelihood import (
    Point,
    Problem,
    expand,
    latent_arrows,
    listed,
    noise_paths,
    regress,
)

#: An absent edge is tried if its rough score statistic reaches this share of its price.
_WORTH_TRYING = 0.15
#: Where a move's neighbours hold more weights than this, only its two ends adapt.
_MOST_WEIGHTS = 100


@kernel
def propose(
    problem: Problem, point: Point, dag: Bools, price: Floats, focus: Bools, limit: float
) -> list[tuple[float, Bools]]:
    """Return (predicted change in score, DAG) for moves at `focus` that stay under `limit`."""
    nodes = len(dag)
    reach, promise = _reach(dag), _promise(problem, point, dag)
    price, moves = price.copy(), [(0.0, dag)]
    for i in range(nodes):
        for j in range(nodes):
            if i == j or not (focus[i] or focus[j]):
                continue
            wider, own = dag.copy(), price[i, j]
            if dag[i, j]:
                if _reverse(wider, reach, i, j):
                    moves.append(prune(problem, point, dag, wider, price, price, i, j))
                wider = dag.copy()
                lure = math.inf  # a removal
            elif not reach[j, i] and promise[i, j] > _WORTH_TRYING * own:
                wider[i, j] = True
                lure = -math.inf  # an addition, which may replace other edges
            else:
                continue
            lures = price.copy()
            lures[i, j] = lure
            moves.append(prune(problem, point, dag, wider, price, lures, i, j))
    return [move for move in moves[1:] if move[0] < limit]


@kernel
def prune(
    problem: Problem,
    point: Point,
    dag: Bools,
    wider: Bools,
    price: Floats,
    lures: Floats,
    first: int,
    second: int,
) -> tuple[float, Bools]:
    """Drop from `wider`, near two channels, the edges whose Wald statistic is under `lures`.

    Returns the predicted change in score from `dag`, and the pruned `wider`. A negative `first`
    means everywhere.
    """
    owner = problem.owner
    arrows = latent_arrows(wider, owner)
    nodes, count, weights = np.empty(len(owner), np.int64), 0, 0
    for latent, m in enumerate(owner):
        near = first < 0 or m in (first, second)
        if near or wider[m, first] or wider[first, m] or wider[m, second] or wider[second, m]:
            nodes[count], count = latent, count + 1
            weights += len(listed(arrows, latent))
    if first >= 0 and weights > _MOST_WEIGHTS:
        count = 0
        for latent, m in enumerate(owner):
            if m in (first, second):
                nodes[count], count = latent, count + 1
    pairs, value, slope, root = expand(problem, point, arrows, nodes[:count])
    if cholesky(root, len(root)) == math.inf:
        return math.inf, wider
    spread, change = inverse(root), 0.0
    for a in range(len(value)):
        for b in range(len(value)):
            value[a] += spread[a, b] * slope[b]
            change -= slope[a] * spread[a, b] * slope[b]

    members = np.empty(len(pairs), np.int64)
    while True:
        best, cause, effect = 0.0, -1, -1
        for e in range(len(pairs)):
            i, j = owner[pairs[e, 0]], owner[pairs[e, 1]]
            if wider[i, j] and lures[i, j] > 0:
                saving = min(lures[i, j], 1e12) - _wald(
                    value, spread, _of(pairs, owner, i, j, members)
                )
                if saving > best:
                    best, cause, effect = saving, i, j
        if cause < 0:
            break
        wider[cause, effect] = False
        for e in _of(pairs, owner, cause, effect, members):  # condition on a zero weight
            change += value[e] ** 2 / spread[e, e]
            for a in range(len(pairs)):
                if a != e:
                    ratio = spread[a, e] / spread[e, e]
                    value[a] -= ratio * value[e]
                    for b in range(len(pairs)):
                        spread[a, b] -= ratio * spread[e, b]
    for i in range(len(dag)):
        for j in range(len(dag)):
            if wider[i, j] != dag[i, j]:
                change += price[i, j] if wider[i, j] else -price[i, j]
    return change, wider


@kernel
def signature(dag: Bools, salt: Ints) -> int:
    """Hash the DAG's equivalence class: its skeleton and its colliders. `salt` is (M, M)."""
    total, parents = 0, np.empty(len(dag), np.int64)
    for j in range(len(dag)):
        count = 0
        for i in range(len(dag)):
            if dag[i, j]:
                total ^= salt[min(i, j), max(i, j)]
                for k in parents[:count]:
                    if not (dag[i, k] or dag[k, i]):
                        total ^= salt[i, k] * salt[j, j]
                parents[count], count = i, count + 1
    return total


@kernel
def _of(pairs: Ints, owner: Ints, cause: int, effect: int, members: Ints) -> Ints:
    """Return the weights that make up one edge between channels."""
    count = 0
    for e in range(len(pairs)):
        if owner[pairs[e, 0]] == cause and owner[pairs[e, 1]] == effect:
            members[count], count = e, count + 1
    return members[:count]


@kernel
def _wald(value: Floats, spread: Floats, members: Ints) -> float:
    count = len(members)
    if count == 1:
        return float(value[members[0]] ** 2 / spread[members[0], members[0]])
    root, weighted = np.empty((count, count)), np.empty(count)
    for a in range(count):
        weighted[a] = value[members[a]]
        for b in range(a + 1):
            root[a, b] = spread[members[a], members[b]]
    cholesky(root, count)
    solve(root, weighted)
    statistic = 0.0
    for a in range(count):
        statistic += weighted[a] * value[members[a]]
    return statistic


@kernel
def _reverse(dag: Bools, reach: Bools, i: int, j: int) -> bool:
    """Reverse i -> j in place, giving both ends both ends' parents; False if that makes a cycle."""
    for k in range(len(dag)):
        if dag[k, j] and reach[i, k]:
            return False
    dag[i, j] = False
    for k in range(len(dag)):
        dag[k, i] = dag[k, j] = dag[k, i] or dag[k, j]
    dag[j, i] = True
    return True


@kernel
def _reach(dag: Bools) -> Bools:
    reach = dag.copy()
    for k in range(len(dag)):
        for i in range(len(dag)):
            if reach[i, k]:
                for j in range(len(dag)):
                    reach[i, j] |= reach[k, j]
    return reach


@kernel
def _promise(problem: Problem, point: Point, dag: Bools) -> Floats:
    """Return a lower bound on each absent edge's score statistic, (M, M).

    Of all other parameters, only the effect's weights on its present parents may adapt.
    """
    owner, covariance, size = problem.owner, point.covariance, len(problem.owner)
    arrows = latent_arrows(dag, owner)
    paths = noise_paths(covariance, arrows)
    slope = np.dot(np.dot(paths, point.misfit), covariance)
    pulled = np.dot(paths, point.precision)
    inner = np.dot(np.dot(covariance, point.precision), covariance)
    promise = np.zeros((len(dag), len(dag)))
    for j in range(size):
        parents, own = listed(arrows, j), 0.0
        for k in range(size):
            own += pulled[j, k] * paths[j, k]
        for i in range(size):
            if i != j and not arrows[i, j]:
                news = regress(inner, parents, i)[1]
                promise[owner[i], owner[j]] += problem.n * slope[j, i] ** 2 / (own * news)
    return promise
