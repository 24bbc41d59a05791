"""What a graph pays for its edges: Laplace's approximation under a hierarchical prior.

An edge's size is its weight in units of its effect's noise. A study's sizes are log-normal, with
a Cauchy tail for the odd one out; their centre and spread, like the graph's density, are unknown
and summed over. So an edge that measurement error blurs is not charged as if it were sharp, and
a tiny edge among strong ones, which is how a wrong arrow gets patched up, is charged for it.
"""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, in_place, invert
from mc2vae_plugin.structure.likelihood import Point
from mc2vae_plugin.structure.parameters import ARROW, HIDDEN, NOISE, WEIGHT, Problem

#: A middling size: the Cauchy's scale, and the middle of the standard normal prior on log centre.
SIZE = 0.6
TAIL = 0.02
#: The spreads of log size, and the log centres, that are summed over.
SPREADS = (0.25, 0.4, 0.65, 1.0)
CENTRES = np.linspace(-1.96, 1.96, 15)
_ODDS = np.tile(np.exp(-(CENTRES**2) / 2), (len(SPREADS), 1))
_ODDS /= _ODDS.sum()
#: The share of pairs that are linked is Beta(1, this): among few channels, an edge must be earned.
SPARSITY = 6
#: Half of all studies have no hidden cause of two channels. In the rest, their share of the links
#: is Beta(1, this).
DIRECTNESS = 7
#: The odds of a hidden cause of many channels. Each number of children is as likely as another.
UNMEASURED = 0.1


def weight_cost(
    problem: Problem, point: Point, free: Ints, curvature: Floats, bent: Floats, known: Bools
) -> tuple[float, Floats]:
    """Return what integrating the weights out adds to -2 log likelihood, and Wald statistics.

    `bent` is the squared size of each arrow's curves. Edges that are `known` to be there say
    nothing about the study's sizes, and cost nothing.
    """
    sizes, odds = np.zeros((3, *known.shape)), _ODDS.copy()
    work = np.empty_like(curvature)
    log_det = _edge_sizes(
        problem.owner, point.theta, point.covariance, free, curvature, sizes, work
    )
    return log_det + _size_cost(sizes, bent, known, odds), sizes[0] * sizes[2] / (sizes[1] + 1e-300)


@in_place
def _edge_sizes(
    owner: Ints,
    theta: Floats,
    covariance: Floats,
    free: Ints,
    curvature: Floats,
    sizes: Floats,
    spread: Floats,
) -> float:
    """Add up each edge's squared size, its sampling variance and its number of weights, (3, N, N).

    Returns the log-determinant of the sizes' information, taken one effect at a time.
    """
    noise, log_det, first = theta[NOISE], 0.0, 0
    while owner[free[first, 1]] != owner[free[first, 2]]:
        last = first
        while owner[free[last, 2]] == owner[free[first, 2]] != owner[free[last, 1]]:
            for at in range(first, last + 1):
                spread[last - first, at - first] = curvature[last, at]
            last += 1
        log_det += cholesky(spread, last - first)
        invert(spread, last - first)
        for at in range(first, last):
            plane, i, j = free[at, 0], free[at, 1], free[at, 2]
            value = theta[plane, i, j]
            if plane == WEIGHT:
                scale = stretch = covariance[i, i] / noise[j, j]
            else:  # the size that an arrow would have, if it gave the noises their correlation
                scale = 1 / (noise[i, i] * noise[j, j] - value**2)
                stretch = scale * (1 + scale * value**2) ** 2
            sizes[0, owner[i], owner[j]] += scale * value**2
            sizes[1, owner[i], owner[j]] += stretch * spread[at - first, at - first]
            sizes[2, owner[i], owner[j]] += 1
            log_det -= math.log(stretch)
        first = last
    return log_det


@in_place
def _size_cost(sizes: Floats, bent: Floats, known: Bools, odds: Floats) -> float:
    """Return -2 log of the sizes' prior density, with Laplace's (2 pi)^(k/2) for k weights.

    `odds` start as the prior over spreads and centres, and are updated by each edge.
    """
    total, mass = 0.0, 1.0
    for i in range(len(known)):
        for j in range(len(known)):
            squares, variance, k = sizes[0, i, j] + bent[i, j], sizes[1, i, j], sizes[2, i, j]
            if k == 0 or known[i, j]:
                continue
            size = math.sqrt(squares + variance)
            odd = TAIL * 2 / (math.pi * SIZE * (1 + (size / SIZE) ** 2))
            log_size, density = math.log(size / SIZE), 0.0
            for a, spread in enumerate(SPREADS):
                blur = spread**2 + variance / size**2 / k
                peak = (1 - TAIL) / (math.sqrt(2 * math.pi * blur) * size)
                for b, centre in enumerate(CENTRES):
                    gap = log_size - centre
                    odds[a, b] *= (peak * math.exp(-(gap**2) / (2 * blur)) + odd) / mass
                    density += odds[a, b]
            # The size's density is spread over a sphere of k weights.
            sphere = math.log(2 / size) + k * math.log(size / 2**0.5) - math.lgamma(k / 2)
            total, mass = total + 2 * (sphere - math.log(density)), density
    return total


def graph_cost(graph: Ints) -> float:
    """Return -2 log of the graph's prior probability, up to a constant.

    Its first nodes are the channels, and its last is the hidden cause of many.
    """
    cells, channels = graph.tobytes(), len(graph) - 1  # bytes are counted faster than arrays
    children, hidden = cells[-len(graph) :].count(ARROW), cells.count(HIDDEN) // 2
    arrows = cells.count(ARROW) - children
    links, pairs = arrows + hidden, channels * (channels - 1) // 2
    log_prior = _log_beta(1 + links, SPARSITY + pairs - links) - arrows * math.log(2)
    share = _log_beta(1 + hidden, DIRECTNESS + arrows) - _log_beta(1, DIRECTNESS)
    log_prior += share if hidden else math.log1p(math.exp(share))
    if children:
        log_prior += math.log(UNMEASURED) + _log_beta(1 + children, 1 + channels - children)
    return -2 * log_prior


def _log_beta(a: int, b: int) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
