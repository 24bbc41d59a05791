"""The exact likelihood of a DAG for the evidence: `t ~ N(0, C + V)`, climbed by Fisher scoring.

Over D latents, `C = T diag(omega) T'` with `T = (I - A')^-1`. V is known only roughly, so its
diagonal may shift by `delta`, under a Gaussian prior. Every parameter moves the covariance by
`u v' + v u'` for two columns u, v of `[T, C, I]`, so slopes and curvatures are table look-ups.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, inverse, kernel, solve
from mc2vae_plugin.measurement.moments import EvidenceMoments

#: The weight, in subjects, of a prior on `log det C` that keeps noise variances positive.
#: Equivalent graphs share that determinant.
_BARRIER = 0.5


class Problem(NamedTuple):
    """The evidence's moments, in the form that compiled code takes."""

    total: Floats  # S: (D, D)
    error: Floats  # V: (D, D)
    error_precision: Floats  # of the prior on delta: (D,)
    n: float
    owner: Ints  # each latent's channel: (D,)

    @classmethod
    def of(cls, moments: EvidenceMoments) -> "Problem":
        total = moments.covariance + moments.error
        sd = np.maximum(moments.error_sd, 1e-7 * total.diagonal())
        error = np.ascontiguousarray(moments.error)
        return cls(np.ascontiguousarray(total), error, sd**-2, float(moments.n), moments.owner)


class Point(NamedTuple):
    """A distribution of the evidence. It is the same for all equivalent DAGs."""

    #: -2 log(likelihood x prior), up to a constant; infinite outside the model.
    loss: float
    covariance: Floats  # C
    shift: Floats  # delta
    precision: Floats  # K = (C + V + diag(delta))^-1
    misfit: Floats  # K S K - K


class Quadratic(NamedTuple):
    """The loss near a point: `-2 slope' step + step' curvature step`.

    The p parameters are the arrows' weights, then each node's `omega`, then its `delta`.
    """

    arrows: Ints  # (E, 2): cause and effect
    value: Floats  # (p,)
    slope: Floats  # (p,)
    curvature: Floats  # (p, p)


@kernel
def latent_arrows(dag: Bools, owner: Ints) -> Bools:
    """Expand a DAG over channels to latents. Arrows inside a block stand for correlated noise."""
    size = len(owner)
    arrows = np.empty((size, size), np.bool_)
    for i in range(size):
        for j in range(size):
            arrows[i, j] = dag[owner[i], owner[j]] or (owner[i] == owner[j] and i < j)
    return arrows


@kernel
def regress(covariance: Floats, parents: Ints, node: int) -> tuple[Floats, float]:
    """Return a node's weights on its parents and its noise variance, under `covariance`."""
    count = len(parents)
    root, weights = np.empty((count, count)), np.empty(count)
    for a in range(count):
        weights[a] = covariance[parents[a], node]
        for b in range(a + 1):
            root[a, b] = covariance[parents[a], parents[b]]
    cholesky(root, count)
    solve(root, weights)
    noise = covariance[node, node]
    for a in range(count):
        noise -= weights[a] * covariance[parents[a], node]
    return weights, max(noise, 1e-12)


@kernel
def listed(mask: Bools, column: int) -> Ints:
    """Return the rows at which a column of `mask` is set."""
    rows, count = np.empty(len(mask), np.int64), 0
    for i in range(len(mask)):
        if mask[i, column]:
            rows[count] = i
            count += 1
    return rows[:count]


@kernel
def noise_paths(covariance: Floats, arrows: Bools) -> Floats:
    """Return `diag(omega) T'`: row j is the covariance of latent j's noise with every latent."""
    paths = covariance.copy()
    for j in range(len(paths)):
        parents = listed(arrows, j)
        weights = regress(covariance, parents, j)[0]
        for a, i in enumerate(parents):
            for k in range(len(paths)):
                paths[j, k] -= weights[a] * covariance[i, k]
    return paths


@kernel
def expand(problem: Problem, point: Point, arrows: Bools, nodes: Ints) -> Quadratic:
    """Approximate the loss in the parameters of `nodes`. `arrows` must be able to give `point`."""
    size, count, covariance = len(arrows), len(nodes), point.covariance
    n_arrows = 0
    for j in nodes:
        for i in range(size):
            n_arrows += arrows[i, j]
    p = n_arrows + 2 * count
    pairs, value = np.empty((n_arrows, 2), np.int64), np.empty(p)
    u, v = np.empty(p, np.int64), np.empty(p, np.int64)
    # Rows: columns of T for the nodes, columns of I for the nodes, columns of C for their parents
    basis = np.zeros((2 * count + min(n_arrows, size), size))
    row_of, rows, e = np.zeros(size, np.int64), 2 * count, 0
    for a, j in enumerate(nodes):
        parents = listed(arrows, j)
        weights, noise = regress(covariance, parents, j)
        for k in range(size):  # T's column j is the covariance with j's noise, over its variance
            basis[a, k] = covariance[j, k] / noise
        for b, i in enumerate(parents):
            if row_of[i] == 0:
                row_of[i], rows = rows, rows + 1
            for k in range(size):
                basis[a, k] -= weights[b] / noise * covariance[i, k]
                basis[row_of[i], k] = covariance[i, k]
            pairs[e, 0], pairs[e, 1], value[e], u[e], v[e] = i, j, weights[b], a, row_of[i]
            e += 1
        basis[count + a, j] = 1.0
        value[n_arrows + a], value[n_arrows + count + a] = noise, point.shift[j]
    for a in range(2 * count):
        u[n_arrows + a] = v[n_arrows + a] = a
    basis = basis[:rows]
    inner = np.dot(np.dot(basis, point.precision), basis.T)
    pulled = np.dot(basis, point.misfit)

    slope, curvature = np.zeros(p), np.empty((p, p))
    for a in range(p):
        weight = problem.n if a < n_arrows else problem.n / 2  # a variance moves by u u' only
        for k in range(size):
            slope[a] += weight * pulled[u[a], k] * basis[v[a], k]
        for b in range(a + 1):
            entry = inner[u[a], u[b]] * inner[v[a], v[b]] + inner[u[a], v[b]] * inner[v[a], u[b]]
            curvature[a, b] = entry * (weight if b < n_arrows else weight / 2)
        curvature[a, a] *= 1 + 1e-10
    for a, j in enumerate(nodes):
        noise_at, shift_at = n_arrows + a, n_arrows + count + a
        slope[noise_at] += _BARRIER / 2 / value[noise_at]
        curvature[noise_at, noise_at] += _BARRIER / 2 / value[noise_at] ** 2
        slope[shift_at] -= problem.error_precision[j] * value[shift_at]
        curvature[shift_at, shift_at] += problem.error_precision[j]
    return Quadratic(pairs, value, slope, curvature)


@kernel
def evaluate(problem: Problem, pairs: Ints, value: Floats) -> Point:
    """Return the point that the parameters of all nodes give, ordered as in `Quadratic`."""
    size, n_arrows = len(problem.total), len(pairs)
    # C^-1 = (I - A) diag(1 / omega) (I - A)'
    scaled, shift, loss = np.zeros((size, size)), np.empty(size), 0.0
    for j in range(size):
        noise, shift[j] = value[n_arrows + j], value[n_arrows + size + j]
        scaled[j, j] = 1 / math.sqrt(noise)
        loss += problem.error_precision[j] * shift[j] ** 2 - _BARRIER * math.log(noise)
    for e in range(n_arrows):
        i, j = pairs[e, 0], pairs[e, 1]
        scaled[i, j] = -value[e] * scaled[j, j]
    root = np.dot(scaled, scaled.T)
    if cholesky(root, size) == math.inf:
        loss = math.inf
    covariance = inverse(root)
    for i in range(size):
        for j in range(i + 1):
            root[i, j] = covariance[i, j] + problem.error[i, j]
        root[i, i] += shift[i]
    loss += problem.n * cholesky(root, size)
    precision = inverse(root)
    product = np.dot(precision, problem.total)
    misfit = np.dot(product, precision)
    for i in range(size):
        loss += problem.n * product[i, i]
        for j in range(size):
            misfit[i, j] -= precision[i, j]
    return Point(loss if loss < math.inf else math.inf, covariance, shift, precision, misfit)


@kernel
def fit(problem: Problem, dag: Bools, covariance: Floats, shift: Floats, give_up: float) -> Point:
    """Return the DAG's best point, starting near `covariance` and `shift`.

    The climb ends early once the loss clearly cannot fall below `give_up`.
    """
    size = len(covariance)
    arrows, nodes = latent_arrows(dag, problem.owner), np.arange(size)
    # Regressing on the given covariance projects it onto the DAG.
    local = expand(problem, Point(0.0, covariance, shift, covariance, covariance), arrows, nodes)
    point = evaluate(problem, local.arrows, local.value)
    for _ in range(60):
        if point.loss == math.inf:
            break
        pairs, value, slope, root = expand(problem, point, arrows, nodes)
        if cholesky(root, len(root)) == math.inf:
            break
        step = slope.copy()
        solve(root, step)
        gain, reach = 0.0, 1.0
        for a in range(len(step)):
            gain += slope[a] * step[a]
        if gain < 0.01 or point.loss - 3 * gain - 5 > give_up:
            break
        for a in range(len(pairs), len(pairs) + size):  # no variance falls by over four fifths
            if step[a] < 0:
                reach = min(reach, -0.8 * value[a] / step[a])
        moved, trial = np.empty(len(step)), point
        for _ in range(12):
            for a in range(len(step)):
                moved[a] = value[a] + reach * step[a]
            trial = evaluate(problem, pairs, moved)
            if trial.loss < point.loss:
                break
            reach /= 2
        if not trial.loss < point.loss:
            break
        point = trial
    return point
