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

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, inverse, kernel, solve
from mc2vae_plugin.measurement.moments import EvidenceMoments

#: A graph is an int8 matrix over the nodes. `[i, j]` has ARROW for i -> j, and HIDDEN for i <-> j.
ARROW, HIDDEN = 1, 2
#: The planes of `theta`, (3, L, L) over L latents: A, Omega and diag(delta).
WEIGHT, NOISE, SHIFT = 0, 1, 2
#: The weight, in subjects, of a prior on `log det C` that keeps Omega positive definite.
#: Equivalent graphs share that determinant.
_BARRIER = 0.5
#: A fit stops when a further step would gain less deviance than this.
_TOLERANCE = 0.02


class Problem(NamedTuple):
    """The moments of D measured latents, in the form that compiled code takes."""

    total: Floats  # S: (D, D)
    error: Floats  # V: (D, D)
    #: Of the prior on delta, or zero where V is exact: (D,).
    error_precision: Floats
    n: float
    starts: Ints  # where each node's latents begin: (nodes + 1,)
    owner: Ints  # each latent's node: (L,)

    @classmethod
    def of(cls, moments: EvidenceMoments, unmeasured: int = 0) -> "Problem":
        """Return the problem over the channels, followed by so many hidden causes of many."""
        total = np.ascontiguousarray(moments.covariance + moments.error)
        doubted = moments.error_sd > 1e-6 * total.diagonal()
        precision = doubted / np.where(doubted, moments.error_sd, 1) ** 2
        sizes = [*moments.sizes, *[1] * unmeasured]
        starts, owner = np.cumsum([0, *sizes]), np.repeat(np.arange(len(sizes)), sizes)
        return cls(total, np.array(moments.error), precision, float(moments.n), starts, owner)


class Point(NamedTuple):
    """Parameters, and the distribution of the evidence that they give."""

    #: -2 log(likelihood x prior), up to a constant; infinite outside the model.
    loss: float
    theta: Floats
    paths: Floats  # T: (L, L)
    covariance: Floats  # C: (L, L)
    precision: Floats  # K = (C + V + diag(delta))^-1: (D, D)
    noise_precision: Floats  # Omega^-1: (L, L)


@kernel
def free_parameters(problem: Problem, graph: Ints, near: Bools) -> Ints:
    """List the free entries (plane, i, j) of `theta` in the equations of the nodes `near`.

    Edges come first, effect by effect, and an edge's entries stand together.
    """
    starts, measured = problem.starts, len(problem.total)
    entries = [(0, 0, 0)]
    for b in range(len(graph)):
        for a in range(len(graph) if near[b] else 0):
            for plane in (WEIGHT, NOISE):
                if graph[a, b] & (plane + 1) and (plane == WEIGHT or a < b or not near[a]):
                    for j in range(starts[b], starts[b + 1]):
                        for i in range(starts[a], starts[a + 1]):
                            entries.append((plane, i, j))
    for j in range(measured):
        if near[problem.owner[j]]:
            for i in range(starts[problem.owner[j]], j + 1):
                entries.append((NOISE, i, j))
            if problem.error_precision[j] > 0:
                entries.append((SHIFT, j, j))
    free = np.empty((len(entries) - 1, 3), np.int64)
    for at in range(len(free)):
        free[at, 0], free[at, 1], free[at, 2] = entries[at + 1]
    return free


@kernel
def gather(theta: Floats, free: Ints) -> Floats:
    """Return the values of the free entries."""
    values = np.empty(len(free))
    for at in range(len(free)):
        values[at] = theta[free[at, 0], free[at, 1], free[at, 2]]
    return values


@kernel
def scatter(size: int, free: Ints, values: Floats) -> Floats:
    """Invert `gather`, over `size` latents."""
    theta = np.zeros((3, size, size))
    for j in range(size):
        theta[NOISE, j, j] = 1.0
    for at in range(len(free)):
        plane, i, j = free[at, 0], free[at, 1], free[at, 2]
        theta[plane, i, j] = values[at]
        if plane == NOISE:
            theta[plane, j, i] = values[at]
    return theta


@kernel
def evaluate(problem: Problem, theta: Floats) -> Point:
    """Return the point that `theta` gives."""
    size, measured = theta.shape[1], len(problem.total)
    paths = theta[WEIGHT].copy()
    for k in range(size):  # add the paths through k, as Floyd and Warshall do
        for i in range(size):
            if paths[i, k] != 0:
                through = paths[i, k]
                for j in range(size):
                    paths[i, j] += through * paths[k, j]
    for j in range(size):
        paths[j, j] = 1.0
    covariance = np.dot(paths.T, np.dot(theta[NOISE], paths))
    noise_root, root = theta[NOISE].copy(), np.empty((measured, measured))
    noise_log_det = cholesky(noise_root, size)
    loss = -_BARRIER * noise_log_det
    for i in range(measured):
        for j in range(i + 1):
            root[i, j] = covariance[i, j] + problem.error[i, j]
        root[i, i] += theta[SHIFT, i, i]
        loss += problem.error_precision[i] * theta[SHIFT, i, i] ** 2
    loss += problem.n * cholesky(root, measured)
    precision = inverse(root)
    for i in range(measured):
        for j in range(measured):
            loss += problem.n * precision[i, j] * problem.total[i, j]
    loss = loss if -math.inf < loss < math.inf else math.inf
    return Point(loss, theta, paths, covariance, precision, inverse(noise_root))


@kernel
def tangents(problem: Problem, point: Point, spare: int) -> Floats:
    """Return three Gram matrices of the rows `[T; C; I]`, with room for `spare` more rows.

    They give the likelihood's curvature, the loss's slope and the barrier's curvature.
    """
    size, measured = len(point.paths), len(problem.total)
    rows = np.zeros((2 * size + measured + spare, measured))
    for k in range(measured):
        rows[2 * size + k, k] = 1.0
        for i in range(size):
            rows[i, k], rows[size + i, k] = point.paths[i, k], point.covariance[i, k]
    pulled = np.dot(rows, point.precision)
    excess = np.dot(pulled, problem.total)  # rows (K S - I)
    for i in range(len(rows)):
        for k in range(measured):
            excess[i, k] = problem.n * (excess[i, k] - rows[i, k])
    grams = np.zeros((3, len(rows), len(rows)))
    np.dot(pulled, rows.T, grams[0])
    np.dot(excess, pulled.T, grams[1])
    for i in range(size):
        for j in range(size):
            grams[1, i, j] += _BARRIER * point.noise_precision[i, j]
            grams[2, i, j] = point.noise_precision[i, j]
    return grams


@kernel
def expand(
    problem: Problem, theta: Floats, grams: Floats, free: Ints, row_of: Ints
) -> tuple[Floats, Floats]:
    """Return the loss nearby as `-2 slope' step + step' curvature step`, in the lower triangle.

    `row_of[j]` is the row of `grams` that holds row j of T.
    """
    size, count = len(row_of), len(free)
    u, v, half = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    slope, curvature, inner = np.empty(count), np.empty((count, count)), grams[0]
    for a in range(count):
        plane, i, j = free[a, 0], free[a, 1], free[a, 2]
        x = 2 * size + j if plane == SHIFT else row_of[j]
        y = size + i if plane == WEIGHT else row_of[i] if plane == NOISE else x
        u[a], v[a], half[a] = x, y, 0.5 if x == y else 1.0  # a variance moves by u u' only
        slope[a] = half[a] * grams[1, x, y]
        for b in range(a + 1):
            entry = inner[x, u[b]] * inner[y, v[b]] + inner[x, v[b]] * inner[y, u[b]]
            curvature[a, b] = problem.n * half[a] * half[b] * entry
        curvature[a, a] *= 1 + 1e-10
        if plane == SHIFT:
            slope[a] -= problem.error_precision[j] * theta[SHIFT, j, j]
            curvature[a, a] += problem.error_precision[j]
        elif plane == NOISE:
            barrier = grams[2, x, x] * grams[2, y, y] + grams[2, x, y] ** 2
            curvature[a, a] += _BARRIER * half[a] ** 2 * barrier
        else:
            curvature[a, a] += 0.1  # a hidden cause can leave a weight without information
    return slope, curvature


@kernel
def fit(problem: Problem, free: Ints, values: Floats, give_up: float) -> tuple[Point, Floats]:
    """Climb from `values` to the best point, and return it with the loss's curvature there.

    The climb ends early once the loss clearly cannot fall below `give_up`.
    """
    size, count = len(problem.owner), len(free)
    point = evaluate(problem, scatter(size, free, values))
    values, row_of = values.copy(), np.arange(size)
    curvature: Floats = np.eye(count)
    for _ in range(40 if point.loss < math.inf else 0):
        slope, curvature = expand(problem, point.theta, tangents(problem, point, 0), free, row_of)
        root, step = curvature.copy(), slope.copy()
        if cholesky(root, count) == math.inf:
            break
        solve(root, step)
        gain, reach = 0.0, 1.0
        for a in range(count):
            gain += slope[a] * step[a]
            if free[a, 0] == NOISE and free[a, 1] == free[a, 2] and step[a] < 0:
                reach = min(reach, -0.8 * values[a] / step[a])  # a variance keeps a fifth
        if gain < _TOLERANCE or point.loss - 3 * gain - 5 > give_up:
            break
        moved, trial = np.empty(count), point
        for _ in range(12):
            for a in range(count):
                moved[a] = values[a] + reach * step[a]
            trial = evaluate(problem, scatter(size, free, moved))
            if trial.loss < point.loss:
                break
            reach /= 2
        if not trial.loss < point.loss - _TOLERANCE / 10:
            break
        point, values = trial, moved
    return point, curvature


@kernel
def regress(covariance: Floats, predictors: Ints, target: int) -> tuple[Floats, float]:
    """Return a variable's weights on others and its residual variance, under `covariance`."""
    count = len(predictors)
    root, weights = np.empty((count, count)), np.empty(count)
    for a in range(count):
        weights[a] = covariance[predictors[a], target]
        for b in range(a + 1):
            root[a, b] = covariance[predictors[a], predictors[b]]
    cholesky(root, count)
    solve(root, weights)
    residual = covariance[target, target]
    for a in range(count):
        residual -= weights[a] * covariance[predictors[a], target]
    return weights, max(residual, 1e-12)


@kernel
def parents_of(problem: Problem, graph: Ints, node: int) -> Ints:
    """Return the latents of a node's parents."""
    latents, count = np.empty(len(problem.owner), np.int64), 0
    for i, m in enumerate(problem.owner):
        if graph[m, node] & ARROW:
            latents[count], count = i, count + 1
    return latents[:count]


@kernel
def project(problem: Problem, graph: Ints, covariance: Floats) -> Floats:
    """Return a `theta` to start from: regressions under `covariance`, (L, L)."""
    size, owner = len(problem.owner), problem.owner
    theta, release = np.zeros((3, size, size)), np.eye(size)
    for j in range(size):
        parents = parents_of(problem, graph, owner[j])
        weights = regress(covariance, parents, j)[0]
        for a, i in enumerate(parents):
            theta[WEIGHT, i, j], release[i, j] = weights[a], -weights[a]
    noise = np.dot(release.T, np.dot(covariance, release))
    for i in range(size):
        for j in range(size):
            theta[NOISE, i, j] = noise[i, j] if owner[i] == owner[j] else 0.0
    return theta
