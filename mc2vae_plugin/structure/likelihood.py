"""The exact likelihood of a graph for the evidence: `t ~ N(0, C + V)`, climbed by Fisher scoring.

Over the latents, `C = T' Omega T` with `T = (I - A)^-1`. A hidden cause of two channels is an
entry of `Omega` between them. A hidden cause of many is a last node, of unit variance, that has
no evidence. V is known only roughly, so its diagonal may shift by `delta`, under a Gaussian prior.

Every parameter moves the covariance by `u v' + v u'` for two rows u, v of `[T; C; I]`, so slopes
and curvatures are look-ups in the Gram matrices of those rows.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.kernels import cholesky, in_place, invert, solve
from mc2vae_plugin.structure.parameters import NOISE, SHIFT, WEIGHT, Problem

#: The weight, in subjects, of a prior on `log det C` that keeps Omega positive definite.
#: Equivalent graphs share that determinant.
_BARRIER = 0.5
#: A fit stops when a further step would gain less deviance than this: 1% of the graph's odds.
_TOLERANCE = 0.02


class Point(NamedTuple):
    """Parameters, and the distribution of the evidence that they give."""

    #: -2 log(likelihood x prior), up to a constant; infinite outside the model.
    loss: float
    theta: Floats
    paths: Floats  # T: (L, L)
    covariance: Floats  # C: (L, L)
    precision: Floats  # K = (C + V + diag(delta))^-1: (D, D)
    noise_precision: Floats  # Omega^-1: (L, L)


def evaluate(problem: Problem, free: Ints, values: Floats) -> Point:
    """Return the point at which the free entries have these values."""
    size = len(problem.owner)
    theta, paths = np.zeros((3, size, size)), np.zeros((size, size))
    _scatter(free, values, theta, paths)
    noise, precision = theta[NOISE].copy(), problem.error.copy()
    covariance = paths.T.dot(noise).dot(paths)
    loss = _loss(problem, theta, covariance, precision, noise)
    return Point(loss, theta, paths, covariance, precision, noise)


@in_place
def _scatter(free: Ints, values: Floats, theta: Floats, paths: Floats) -> None:
    theta[NOISE, -1, -1] = 1.0
    for at in range(len(free)):
        plane, i, j = free[at, 0], free[at, 1], free[at, 2]
        theta[plane, i, j] = values[at]
        if plane == WEIGHT:
            paths[i, j] = values[at]
        else:
            theta[plane, j, i] = values[at]
    for k in range(len(paths)):  # add the paths through k, as Floyd and Warshall do
        for i in range(len(paths)):
            through = paths[i, k]
            for j in range(len(paths) * (through != 0)):
                paths[i, j] += through * paths[k, j]
    for j in range(len(paths)):
        paths[j, j] = 1.0


@in_place
def _loss(
    problem: Problem, theta: Floats, covariance: Floats, error: Floats, noise: Floats
) -> float:
    """Return the loss. Copies of V, in `error`, and of Omega become K and Omega^-1."""
    loss = 0.0
    for i in range(len(error)):
        for j in range(i + 1):
            error[i, j] += covariance[i, j]
        error[i, i] += theta[SHIFT, i, i]
        loss += problem.error_precision[i] * theta[SHIFT, i, i] ** 2
    loss += problem.n * cholesky(error, len(error)) - _BARRIER * cholesky(noise, len(noise))
    invert(error, len(error))
    invert(noise, len(noise))
    for i in range(len(error)):
        for j in range(len(error)):
            loss += problem.n * error[i, j] * problem.total[i, j]
    return loss if math.isfinite(loss) else math.inf


def tangents(problem: Problem, point: Point, spare: int = 0) -> Floats:
    """Return three Gram matrices of the rows `[T; C; I]`, with room for `spare` more rows.

    They give the likelihood's curvature, the loss's slope and the barrier's curvature.
    """
    size, measured = len(point.paths), len(problem.total)
    shifts = measured if np.count_nonzero(problem.error_precision) else 0  # only they need I
    rows = np.eye(2 * size + shifts + spare, measured, -2 * size)
    rows[:size], rows[size : 2 * size] = point.paths[:, :-1], point.covariance[:, :-1]
    pulled, grams = rows.dot(point.precision), np.zeros((3, len(rows), len(rows)))
    pulled.dot(rows.T, grams[0])
    (problem.n * (pulled.dot(problem.total) - rows)).dot(pulled.T, grams[1])  # n (K S K - K)
    grams[1, :size, :size] += _BARRIER * point.noise_precision
    grams[2, :size, :size] = point.noise_precision
    return grams


@in_place
def expand(
    problem: Problem,
    theta: Floats,
    grams: Floats,
    free: Ints,
    row_of: Ints,
    rows: Ints,
    slope: Floats,
    curvature: Floats,
) -> None:
    """Write the loss nearby as `-2 slope' step + step' curvature step`, in the lower triangle.

    `row_of[j]` is the row of `grams` that holds row j of T. `rows` is room to work in.
    """
    size = len(row_of)
    for a in range(len(free)):
        plane, i, j = free[a, 0], free[a, 1], free[a, 2]
        x = 2 * size + j if plane == SHIFT else row_of[j]
        y = size + i if plane == WEIGHT else row_of[i] if plane == NOISE else x
        rows[a, 0], rows[a, 1], half = x, y, 0.5 if x == y else 1.0  # a variance moves by u u' only
        slope[a] = half * grams[1, x, y]
        for b in range(a + 1):
            u, v = rows[b, 0], rows[b, 1]
            entry = grams[0, x, u] * grams[0, y, v] + grams[0, x, v] * grams[0, y, u]
            curvature[a, b] = problem.n * half * (0.5 if u == v else 1.0) * entry
        curvature[a, a] *= 1 + 1e-10
        if plane == SHIFT:
            slope[a] -= problem.error_precision[j] * theta[SHIFT, j, j]
            curvature[a, a] += problem.error_precision[j]
        elif plane == NOISE:
            barrier = grams[2, x, x] * grams[2, y, y] + grams[2, x, y] ** 2
            curvature[a, a] += _BARRIER * half**2 * barrier
        else:
            curvature[a, a] += 0.1  # a hidden cause can leave a weight without information


def fit(problem: Problem, free: Ints, values: Floats) -> tuple[Point, Floats, Floats]:
    """Climb from `values`. Returns the best point, its values, and the loss's curvature there."""
    point, row_of = evaluate(problem, free, values), np.arange(len(problem.owner))
    slope, curvature, rows = np.empty(len(free)), np.eye(len(free)), free.copy()
    for _ in range(40 if point.loss < math.inf else 0):
        expand(problem, point.theta, tangents(problem, point), free, row_of, rows, slope, curvature)
        root, step = curvature.copy(), slope.copy()
        if cholesky(root, len(root)) == math.inf:
            break
        solve(root, step)
        if (gain := slope.dot(step)) < _TOLERANCE:
            break
        step *= _reach(free, values, step)
        for _ in range(12):
            if (trial := evaluate(problem, free, moved := values + step)).loss < point.loss:
                break
            step /= 2
        if not trial.loss < point.loss - _TOLERANCE / 10:
            break
        # A step that gains (1 + r) times its prediction leaves about r^2 times that to gain.
        surprise, point, values = point.loss - trial.loss - gain, trial, moved
        if surprise**2 < _TOLERANCE * min(gain, 1):
            break
    return point, values, curvature


@in_place
def _reach(free: Ints, values: Floats, step: Floats) -> float:
    """Return the largest share of a step that leaves each variance a fifth of its value."""
    reach = 1.0
    for a in range(len(free)):
        if free[a, 0] == NOISE and free[a, 1] == free[a, 2] and reach * step[a] < -0.8 * values[a]:
            reach = -0.8 * values[a] / step[a]
    return reach
