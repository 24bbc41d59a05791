"""Promising changes to a fitted graph, ranked without refitting.

Every move first widens the graph so that it still holds the fitted distribution, then takes one
Newton step in the parameters nearby, then drops the edges that no longer earn their price.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, inverse, kernel, solve
from mc2vae_plugin.structure import likelihood
from mc2vae_plugin.structure.likelihood import ARROW, HIDDEN, NOISE, WEIGHT, Problem

#: An absent edge is tried if its rough score statistic reaches this share of its price.
_WORTH_TRYING = 0.15
#: Where a move's neighbours hold more parameters than this, only its two ends adapt.
_MOST_PARAMETERS = 50


class Prices(NamedTuple):
    """The deviance that an edge must save; `[plane, i, j]` over arrows and hidden causes."""

    #: A rough score: infinite for an edge that is ruled out.
    of_edges: Floats
    #: The same, but lower for an edge that is there and weak already, and minus infinity for one
    #: that must stay.
    to_stay: Floats


class Move(NamedTuple):
    """A changed graph, the values to start its fit from, and the predicted change in score."""

    change: float
    graph: Ints
    values: Floats


@kernel
def propose(
    problem: Problem, theta: Floats, graph: Ints, prices: Prices, outlook: Floats, limit: float
) -> list[Move]:
    """Return the moves whose change stays under `limit`.

    Only pairs whose `outlook` is under it too are tried, and it is set to their best change.
    """
    nodes, starts = len(graph), problem.starts
    spare = 2 * np.max(starts[1:] - starts[:-1])
    grams = likelihood.tangents(problem, likelihood.evaluate(problem, theta), spare)
    reach, promise = _reach(graph), _promise(problem, grams, graph)
    moves, everywhere = [Move(0.0, graph, np.empty(0))], np.ones(nodes, np.bool_)
    for first in range(nodes):
        for second in range(first):
            if outlook[first, second] >= limit:
                continue
            best, joined = math.inf, graph[first, second] | graph[second, first]
            for option in range(4):
                a, b = (first, second) if option % 2 else (second, first)
                kind = ARROW if option < 2 else HIDDEN if option == 2 else 0
                if graph[a, b] == kind == ARROW or joined == kind != ARROW:
                    continue
                if kind and prices.of_edges[kind - 1, a, b] == math.inf:
                    continue
                if kind == ARROW and _has_detour(graph, reach, b, a):
                    continue
                hope = promise[a, b] if kind == ARROW else max(promise[a, b], promise[b, a])
                if not joined and hope < _WORTH_TRYING * prices.of_edges[kind - 1, a, b]:
                    continue
                if min(prices.to_stay[0, a, b], prices.to_stay[0, b, a]) == -math.inf:
                    continue
                change, moved, start = move(problem, theta, grams, graph, prices, a, b, kind)
                best = min(best, change)
                if change < limit:
                    free = likelihood.free_parameters(problem, moved, everywhere)
                    moves.append(Move(change, moved, likelihood.gather(start, free)))
            outlook[first, second] = best
    return moves[1:]


@kernel
def move(
    problem: Problem,
    theta: Floats,
    grams: Floats,
    graph: Ints,
    prices: Prices,
    a: int,
    b: int,
    kind: int,
) -> tuple[float, Ints, Floats]:
    """Give the pair the edge a -> b, a <-> b or none, and prune; with `a < 0`, just prune.

    Returns the predicted change in score, the new graph and its `theta`.
    """
    wider, theta, row_of = graph.copy(), theta.copy(), np.arange(len(problem.owner))
    near = np.full(len(graph), a < 0)
    if a >= 0:
        if kind and graph[a, b] | graph[b, a]:
            _rewrite(problem, theta, grams, row_of, wider, a, b, kind)
        if kind:
            wider[a, b], wider[b, a] = kind, kind & HIDDEN
        for m in range(len(graph)):
            near[m] = m in (a, b) or wider[m, a] | wider[a, m] | wider[m, b] | wider[b, m]
    free = likelihood.free_parameters(problem, wider, near)
    if a >= 0 and len(free) > _MOST_PARAMETERS:
        for m in range(len(graph)):
            near[m] = m in (a, b)
        free = likelihood.free_parameters(problem, wider, near)
    slope, root = likelihood.expand(problem, theta, grams, free, row_of)
    if cholesky(root, len(root)) == math.inf:
        return math.inf, wider, theta
    spread, values, change = inverse(root), likelihood.gather(theta, free), 0.0
    for x in range(len(free)):
        for y in range(len(free)):
            values[x] += spread[x, y] * slope[y]
            change -= slope[x] * spread[x, y] * slope[y]
    change += _prune(problem.owner, free, values, spread, graph, wider, prices, a, b, kind)
    for x in range(len(free)):
        plane, i, j = free[x, 0], free[x, 1], free[x, 2]
        is_variance = plane == NOISE and i == j
        theta[plane, i, j] = max(values[x], theta[plane, i, j] / 5) if is_variance else values[x]
        if plane == NOISE:
            theta[plane, j, i] = theta[plane, i, j]
    return change, wider, theta


@kernel
def _prune(
    owner: Ints,
    free: Ints,
    values: Floats,
    spread: Floats,
    graph: Ints,
    wider: Ints,
    prices: Prices,
    a: int,
    b: int,
    kind: int,
) -> float:
    """Drop edges from `wider` by their Wald statistics, and return the change in score."""
    change, count = 0.0, len(free)
    while True:
        best, chosen, first, total = 0.0, (0, 0), 0, change
        while owner[free[first, 1]] != owner[free[first, 2]]:
            plane, i, j = free[first, 0], owner[free[first, 1]], owner[free[first, 2]]
            last, flag = first, plane + 1
            while (free[last, 0], owner[free[last, 1]], owner[free[last, 2]]) == (plane, i, j):
                last += 1
            present, was = wider[i, j] & flag > 0, graph[i, j] & flag > 0
            if present != was:
                total += prices.of_edges[plane, i, j] * (1 if present else -1)
            bar = prices.to_stay[plane, i, j] if was else prices.of_edges[plane, i, j]
            if (i, j) == (a, b) or (j, i) == (a, b):
                bar = -math.inf if kind else math.inf
            elif wider[i, j] | wider[j, i] == ARROW | HIDDEN:
                bar += 1e9  # the data cannot tell an arrow from a hidden cause of the same pair
            if present and bar > 0:
                saving = min(bar, 1e12) - _wald(values, spread, first, last)
                if saving > best:
                    best, chosen = saving, (first, last)
            first = last
        if best == 0:
            if kind and graph[a, b] | graph[b, a]:  # the edge that was rewritten
                i, j = (a, b) if graph[a, b] else (b, a)
                total -= prices.of_edges[graph[i, j] - 1, i, j]
            return total
        plane, i, j = free[chosen[0], 0], owner[free[chosen[0], 1]], owner[free[chosen[0], 2]]
        wider[i, j] -= plane + 1
        wider[j, i] -= HIDDEN * plane
        for e in range(chosen[0], chosen[1]):  # condition on a zero
            change += values[e] ** 2 / spread[e, e]
            for x in range(count):
                if x != e:
                    ratio = spread[x, e] / spread[e, e]
                    values[x] -= ratio * values[e]
                    for y in range(first):
                        spread[x, y] -= ratio * spread[e, y]
            values[e] = 0.0
            for y in range(first):
                spread[e, y] = 0.0


@kernel
def _rewrite(
    problem: Problem,
    theta: Floats,
    grams: Floats,
    row_of: Ints,
    graph: Ints,
    a: int,
    b: int,
    kind: int,
) -> None:
    """Recombine two joined nodes' equations, in place, into a -> b or a <-> b.

    The distribution stays. An equation that takes in another takes its parents and hidden causes.
    """
    starts, spare = problem.starts, 2 * len(row_of) + len(problem.total)
    for node in (a, b):
        for j in range(starts[node], starts[node + 1]):
            for plane in range(3):
                for k in range(spare + 1):
                    grams[plane, spare, k] = grams[plane, k, spare] = grams[plane, j, k]
                grams[plane, spare, spare] = grams[plane, j, j]
            row_of[j], spare = spare, spare + 1
    for stage in range(2):  # substitute the arrow away, then regress b's noise on a's
        source, target = (a, b) if stage or graph[a, b] == ARROW else (b, a)
        if kind != ARROW if stage else graph[source, target] != ARROW:
            continue
        own = np.arange(starts[source], starts[source + 1])
        for j in range(starts[target], starts[target + 1]):
            fitted = likelihood.regress(theta[NOISE], own, j)[0]
            for k, i in enumerate(own):
                _shear(theta, grams, row_of, i, j, fitted[k] if stage else -theta[WEIGHT, i, j])
        for m in range(len(graph)):
            graph[m, target] |= graph[m, source]
            graph[target, m] |= graph[m, source] & HIDDEN
        graph[source, target] = graph[target, source] = graph[target, target] = 0


@kernel
def _shear(theta: Floats, grams: Floats, row_of: Ints, i: int, j: int, by: float) -> None:
    """Replace latent j's noise `e_j` by `e_j - by e_i`."""
    for k in range(len(row_of)):
        theta[WEIGHT, k, j] -= by * theta[WEIGHT, k, i]
        theta[NOISE, k, j] -= by * theta[NOISE, k, i]
    theta[WEIGHT, i, j] += by
    for k in range(len(row_of)):
        theta[NOISE, j, k] -= by * theta[NOISE, i, k]
    for gram in grams:  # T_i becomes T_i + by T_j
        for k in range(len(gram)):
            gram[row_of[i], k] += by * gram[row_of[j], k]
        for k in range(len(gram)):
            gram[k, row_of[i]] += by * gram[k, row_of[j]]


@kernel
def _wald(values: Floats, spread: Floats, first: int, last: int) -> float:
    if last == first + 1:
        return float(values[first] ** 2 / spread[first, first])
    root, weighted = spread[first:last, first:last].copy(), values[first:last].copy()
    cholesky(root, last - first)
    solve(root, weighted)
    statistic = 0.0
    for k in range(last - first):
        statistic += weighted[k] * values[first + k]
    return statistic


@kernel
def _reach(graph: Ints) -> Bools:
    reach = np.empty(graph.shape, np.bool_)
    for i in range(len(graph)):
        for j in range(len(graph)):
            reach[i, j] = graph[i, j] == ARROW
    for k in range(len(graph)):
        for i in range(len(graph)):
            for j in range(len(graph) if reach[i, k] else 0):
                reach[i, j] |= reach[k, j]
    return reach


@kernel
def _has_detour(graph: Ints, reach: Bools, start: int, end: int) -> bool:
    """Tell whether a directed path of two edges or more leads from `start` to `end`."""
    found = False
    for k in range(len(graph)):
        found |= reach[start, k] and graph[k, end] == ARROW
    return found


@kernel
def _promise(problem: Problem, grams: Floats, graph: Ints) -> Floats:
    """Return a lower bound on each absent arrow's score statistic, (nodes, nodes).

    Of all other parameters, only the effect's weights on its present parents may adapt.
    """
    owner, size = problem.owner, len(problem.owner)
    promise = np.zeros(graph.shape)
    for j in range(len(problem.total)):
        parents = likelihood.parents_of(problem, graph, owner[j])
        for k in range(len(parents)):
            parents[k] += size
        for i in range(size):
            if owner[i] != owner[j] and not graph[owner[i], owner[j]]:
                news = likelihood.regress(grams[0], parents, size + i)[1]
                information = problem.n * grams[0, j, j] * news
                promise[owner[i], owner[j]] += grams[1, j, size + i] ** 2 / information
    return promise
