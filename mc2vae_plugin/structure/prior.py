"""What a DAG pays for its edges: Laplace's approximation under a prior learnt from the data.

An edge's size `b` is its weight in units of its effect's noise. Sizes are log-normal about the
typical size of the study's clear edges, with a Cauchy tail for the odd one out. So an edge that
measurement error blurs is not charged as if it were sharp, and a tiny edge that only patches up
a wrong arrow is charged for being tiny.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.kernels import cholesky, inverse, kernel
from mc2vae_plugin.structure.likelihood import (
    Point,
    Problem,
    latent_arrows,
    listed,
    noise_paths,
    regress,
)

#: The size and the spread of log size expected before any edge is seen.
_SIZE = 0.5
_SPREAD = 0.45


class Prior(NamedTuple):
    """The prior over graphs and over their edges' sizes."""

    odds: Floats  # (M, M): -2 log odds of each edge
    centre: float  # of log size
    spread: float
    tail: float  # the Cauchy part's share


def learn_prior(problem: Problem, point: Point, dag: Bools, surcharge: Floats) -> Prior:
    """Fit the prior to a first graph. `surcharge` is added to each edge's odds."""
    edges, pairs = int(dag.sum()), math.comb(len(dag), 2)
    logs = np.log(_sizes(problem, point, dag)[0][dag] + 1e-12) / 2
    middle = float(np.median(logs)) if edges else 0.0
    scatter = 1.48 * float(np.median(np.abs(logs - middle))) if edges else 0.0
    return Prior(
        sparsity_odds(edges, pairs) + surcharge,
        (edges * middle + math.log(_SIZE)) / (edges + 1),
        math.sqrt((edges * scatter**2 + 2 * _SPREAD**2) / (edges + 2)),
        0.02 + 0.5 / (edges + 1),
    )


def sparsity_odds(edges: float, pairs: int) -> float:
    """Return -2 log odds of an arrow against no edge, where `edges` of `pairs` are joined."""
    return 2 * math.log(2 * max((pairs - edges + 1) / (edges + 1), 1))


@kernel
def complexity(problem: Problem, point: Point, dag: Bools, prior: Prior) -> float:
    """Return what turns the loss at `point` into -2 log posterior of the DAG."""
    squares, variances, counts, total = _sizes(problem, point, dag)
    for i in range(len(dag)):
        for j in range(len(dag)):
            if dag[i, j]:
                size, k = math.sqrt(squares[i, j] + variances[i, j]), counts[i, j]
                blur = prior.spread**2 + variances[i, j] / size**2 / k
                usual = math.exp(-((math.log(size) - prior.centre) ** 2) / (2 * blur))
                usual /= math.sqrt(2 * math.pi * blur) * size
                odd = 2 / (math.pi * _SIZE * (1 + (size / _SIZE) ** 2))
                # The density of the size is spread over a sphere of the edge's k weights.
                sphere = math.log(2 / size) + k * math.log(size / 2**0.5) - math.lgamma(k / 2)
                density = math.log((1 - prior.tail) * usual + prior.tail * odd)
                total += prior.odds[i, j] + 2 * (sphere - density)
    return total


@kernel
def _sizes(problem: Problem, point: Point, dag: Bools) -> tuple[Floats, Floats, Floats, float]:
    """Return each edge's squared size, its sampling variance and its number of weights, (M, M).

    Also returns the log-determinant of the weights' information, taken one effect at a time.
    """
    owner, covariance = problem.owner, point.covariance
    arrows = latent_arrows(dag, owner)
    paths = noise_paths(covariance, arrows)
    pulled = np.dot(point.precision, covariance)
    inner, cross = np.dot(covariance, pulled), np.dot(paths, pulled)
    own = np.dot(np.dot(paths, point.precision), paths.T)
    squares, variances = np.zeros(dag.shape), np.zeros(dag.shape)
    counts, log_det = np.zeros(dag.shape), 0.0
    for j in range(len(owner)):
        parents = listed(arrows, j)
        if len(parents) == 0:
            continue
        weights, noise = regress(covariance, parents, j)
        root = np.empty((len(parents), len(parents)))
        for a, i in enumerate(parents):
            for b, k in enumerate(parents):
                root[a, b] = (
                    problem.n / noise * (own[j, j] * inner[i, k] + cross[j, i] * cross[j, k])
                )
        log_det += cholesky(root, len(parents))
        spread = inverse(root)
        for a, i in enumerate(parents):
            squares[owner[i], owner[j]] += weights[a] ** 2 / noise * covariance[i, i]
            variances[owner[i], owner[j]] += spread[a, a] * covariance[i, i]
            counts[owner[i], owner[j]] += 1
            log_det -= math.log(covariance[i, i])
    return squares, variances, counts, log_det
