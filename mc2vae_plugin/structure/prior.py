"""What a DAG pays for its edges: Laplace's approximation under a hierarchical prior.

An edge's size is its weight in units of its effect's noise. A study's sizes are log-normal, with
a Cauchy tail for the odd one out; their centre and spread, like the graph's density, are unknown
and summed over. So an edge that measurement error blurs is not charged as if it were sharp, and
a tiny edge among strong ones, which is how a wrong arrow gets patched up, is charged for it.
"""

import math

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

#: A middling size: the Cauchy's scale, and the middle of the prior on the centre.
_SIZE = 0.6
_TAIL = 0.02
#: The spreads of log size, and the centres on either side of `_SIZE`, that are summed over.
_SPREADS = (0.25, 0.4, 0.65, 1.0)
_CENTRES = 7
_CENTRE_STEP = 0.28
#: As if this many unjoined pairs had been seen: among few channels, an edge must still be earned.
_SPARSITY = 6


@kernel
def complexity(problem: Problem, point: Point, dag: Bools, surcharge: Floats) -> float:
    """Return what turns the loss at `point` into -2 log posterior of the DAG."""
    squares, variances, counts, total = _sizes(problem, point, dag)
    centres = 2 * _CENTRES + 1
    odds = np.empty(len(_SPREADS) * centres)  # of each centre and spread, scaled to sum to 1
    for at in range(len(odds)):
        odds[at] = math.exp(-(((at % centres - _CENTRES) * _CENTRE_STEP) ** 2) / 2)
    odds /= odds.sum()
    edges = 0
    for i in range(len(dag)):
        for j in range(len(dag)):
            if not dag[i, j]:
                continue
            size, k = math.sqrt(squares[i, j] + variances[i, j]), counts[i, j]
            odd = _TAIL * 2 / (math.pi * _SIZE * (1 + (size / _SIZE) ** 2))
            log_size = math.log(size / _SIZE)
            for a, spread in enumerate(_SPREADS):
                blur = spread**2 + variances[i, j] / size**2 / k
                peak = (1 - _TAIL) / (math.sqrt(2 * math.pi * blur) * size)
                for b in range(centres):
                    gap = log_size - (b - _CENTRES) * _CENTRE_STEP
                    odds[a * centres + b] *= peak * math.exp(-(gap**2) / (2 * blur)) + odd
            density = odds.sum()
            odds /= density
            # The size's density is spread over a sphere of k weights; (2 pi)^(k/2) is Laplace's.
            sphere = math.log(2 / size) + k * math.log(size / 2**0.5) - math.lgamma(k / 2)
            total += surcharge[i, j] + 2 * (sphere - math.log(density))
            edges += 1
    # The density is Beta(1, _SPARSITY), and an edge can point either way.
    gaps = len(dag) * (len(dag) - 1) // 2 - edges
    ways = edges * math.log(2) - math.lgamma(edges + 1) - math.lgamma(gaps + _SPARSITY)
    return total + 2 * ways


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
