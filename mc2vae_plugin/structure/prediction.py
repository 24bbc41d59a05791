"""What a change to a fitted graph would gain, without a refit.

Every move first widens the graph so that it still holds the fitted distribution, then takes one
Newton step in the parameters nearby, then drops the edges that no longer earn their price.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, in_place, invert, quadratic_form
from mc2vae_plugin.structure.likelihood import expand
from mc2vae_plugin.structure.parameters import (
    ARROW,
    HIDDEN,
    NOISE,
    SHIFT,
    WEIGHT,
    Problem,
    list_free,
)
from mc2vae_plugin.structure.rewriting import absorb, set_aside

#: Where a move's neighbours hold more parameters than this, only its two ends adapt, to save time.
_MOST_PARAMETERS = 50


class Base(NamedTuple):
    """A fitted graph, with the `likelihood.tangents` there."""

    problem: Problem
    graph: Ints
    theta: Floats
    grams: Floats
    #: Roughly the deviance that an edge must save, and infinite if it is ruled out:
    #: `[plane, i, j]` over arrows and hidden causes.
    prices: Floats
    #: What an edge that is there must save to stay, (N, N). It is minus infinity if required.
    to_stay: Floats


class Trial(NamedTuple):
    """The graph and `theta` after the last move that was tried, and room to work them out."""

    graph: Ints
    theta: Floats
    row_of: Ints
    near: Bools
    free: Ints
    rows: Ints
    slope: Floats
    values: Floats
    spread: Floats
    work: Floats

    @classmethod
    def of(cls, base: Base, widest: int, parameters: int) -> "Trial":
        """Make room, for a graph with so many `parameters` and at most `widest` latents a node."""
        size = len(base.problem.owner)
        most = max(parameters, _MOST_PARAMETERS, 4 * (size + 1) * widest)
        (free, rows), (slope, values) = np.empty((2, 2 * size**2, 3), np.int64), np.empty((2, most))
        return cls(
            base.graph.copy(), base.theta.copy(), np.arange(size), np.empty(len(base.graph), bool),
            free, rows, slope, values, np.empty((most, most)), np.empty((widest**2 + 1,) * 2),
        )  # fmt: skip


@in_place
def predict(base: Base, trial: Trial, moves: Ints, changes: Floats, at: int, limit: float) -> int:
    """Fill in the `changes` in score from move `at` on, and stop at the first under `limit`.

    A move (a, b, kind) gives a pair the edge a -> b, a <-> b or none; with `a < 0`, it only prunes.
    """
    problem, before, fitted, grams, prices, to_stay = base
    graph, theta, row_of, near, free, rows, slope, values, spread, work = trial
    for number in range(at, len(moves)):
        a, b, kind, change = moves[number, 0], moves[number, 1], moves[number, 2], 0.0
        for i in range(len(graph)):
            for j in range(len(graph)):
                graph[i, j] = before[i, j]
        for i in range(len(row_of)):
            row_of[i] = i
            for j in range(len(row_of)):
                theta[WEIGHT, i, j], theta[NOISE, i, j] = fitted[WEIGHT, i, j], fitted[NOISE, i, j]
            theta[SHIFT, i, i] = fitted[SHIFT, i, i]
        if kind and graph[a, b] | graph[b, a]:
            i, j = (a, b) if graph[a, b] else (b, a)
            change -= prices[graph[i, j] - 1, i, j]
            set_aside(problem.owner, grams, row_of, a, b)
            if graph[i, j] == ARROW:
                absorb(problem.starts, theta, grams, row_of, graph, i, j, work)
            if kind == ARROW:
                absorb(problem.starts, theta, grams, row_of, graph, a, b, work)
        if kind:
            graph[a, b], graph[b, a] = kind, kind & HIDDEN
        for reach in range(1, -1, -1):
            for m in range(len(graph)):
                joined = graph[m, a] | graph[a, m] | graph[m, b] | graph[b, m]
                near[m] = (a < 0) | (m == a) | (m == b) | (reach * joined > 0)
            count = list_free(problem, graph, near, free)
            if count <= _MOST_PARAMETERS:
                break
        expand(problem, theta, grams, free[:count], row_of, rows, slope, spread)
        if cholesky(spread, count) == math.inf:
            continue
        invert(spread, count)
        for x in range(count):
            step = 0.0
            for y in range(count):
                step += spread[x, y] * slope[y]
            values[x] = theta[free[x, 0], free[x, 1], free[x, 2]] + step
            change -= slope[x] * step
        change += _prune(
            problem.owner, before, prices, to_stay, graph, free[:count], values, spread, work,
            (a, b, kind),
        )  # fmt: skip
        changes[number] = change
        if change < limit:
            for x in range(count):
                plane, i, j = free[x, 0], free[x, 1], free[x, 2]
                # As in a fit, a variance keeps a fifth of its value.
                floor = theta[plane, i, j] / 5 if plane == NOISE and i == j else -math.inf
                theta[plane, i, j] = values[x] if values[x] > floor else floor
                if plane == NOISE:
                    theta[plane, j, i] = theta[plane, i, j]
            return number
    return len(moves)


@in_place
def _prune(
    owner: Ints,
    before: Ints,
    prices: Floats,
    to_stay: Floats,
    wider: Ints,
    free: Ints,
    values: Floats,
    spread: Floats,
    work: Floats,
    move: tuple[int, int, int],
) -> float:
    """Drop edges from the wider graph, the weakest first, and return the change in score.

    The `free` parameters' `values` and their covariance `spread` are conditioned on each zero.
    """
    (a, b, kind), change = move, 0.0
    while True:
        best, start, stop, first, total = 0.0, 0, 0, 0 * len(free), change
        while owner[free[first, 1]] != owner[free[first, 2]]:
            plane, i, j = free[first, 0], owner[free[first, 1]], owner[free[first, 2]]
            last = first + 1
            while (free[last, 0], owner[free[last, 1]], owner[free[last, 2]]) == (plane, i, j):
                last += 1
            present, was = wider[i, j] >> plane & 1, before[i, j] >> plane & 1
            bar = to_stay[i, j] if was else prices[plane, i, j]
            if present != was:
                total += prices[plane, i, j] * (present - was)
            if (i == a and j == b) or (i == b and j == a):
                bar = -math.inf if kind else math.inf
            elif wider[i, j] | wider[j, i] == ARROW | HIDDEN:
                bar += 1e9  # the data cannot tell an arrow from a hidden cause of the same pair
            if present and bar > 0:
                saving = bar - quadratic_form(spread, values, first, last, work)
                if saving > best:
                    best, start, stop = saving, first, last
            first = last
        if best == 0:
            return total
        plane, i, j = free[start, 0], owner[free[start, 1]], owner[free[start, 2]]
        wider[i, j] -= plane + 1
        wider[j, i] -= HIDDEN * plane
        for e in range(start, stop):
            change += values[e] ** 2 / spread[e, e]
            for x in range(len(free)):
                if x != e:
                    ratio = spread[x, e] / spread[e, e]
                    values[x] -= ratio * values[e]
                    for y in range(first):
                        spread[x, y] -= ratio * spread[e, y]
            values[e] = 0.0
            for y in range(first):
                spread[e, y] = 0.0
