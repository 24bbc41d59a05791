"""A graph's free parameters, and values to start their fit from."""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import in_place
from mc2vae_plugin.measurement.moments import EvidenceMoments

#: A graph is an int8 matrix over the nodes. `[i, j]` has ARROW for i -> j, and HIDDEN for i <-> j.
ARROW, HIDDEN = 1, 2
#: The planes of `theta`, (3, L, L) over L latents: A, Omega and diag(delta).
WEIGHT, NOISE, SHIFT = 0, 1, 2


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
    def of(cls, moments: EvidenceMoments) -> "Problem":
        """Return the problem over the channels, followed by a hidden cause of many."""
        total = np.ascontiguousarray(moments.covariance + moments.error)
        doubted = moments.error_sd > 1e-6 * total.diagonal()
        precision = doubted / np.where(doubted, moments.error_sd, 1) ** 2
        sizes = [*moments.sizes, 1]
        starts, owner = np.cumsum([0, *sizes]), np.repeat(np.arange(len(sizes)), sizes)
        return cls(total, np.array(moments.error), precision, float(moments.n), starts, owner)


def free_parameters(problem: Problem, graph: Ints) -> Ints:
    """List the free entries (plane, i, j) of `theta`.

    Edges come first, effect by effect, and an edge's entries stand together.
    """
    free = np.empty((2 * len(problem.owner) ** 2, 3), np.int64)
    return free[: list_free(problem, graph, np.ones(len(graph), bool), free)].copy()


@in_place
def list_free(problem: Problem, graph: Ints, near: Bools, free: Ints) -> int:
    """Write into `free` the entries in the equations of the nodes `near`, and count them."""
    starts, owner, count = problem.starts, problem.owner, 0
    for effect in range(len(graph)):
        for cause in range(len(graph) * near[effect]):
            for plane in range(2 * (graph[cause, effect] > 0)):
                listed = plane == NOISE and cause > effect and near[cause]
                if graph[cause, effect] >> plane & 1 and not listed:
                    for j in range(starts[effect], starts[effect + 1]):
                        for i in range(starts[cause], starts[cause + 1]):
                            free[count, 0], free[count, 1], free[count, 2] = plane, i, j
                            count += 1
    for j in range(len(problem.total)):
        if near[owner[j]]:
            for i in range(starts[owner[j]], j + 1):
                free[count, 0], free[count, 1], free[count, 2] = NOISE, i, j
                count += 1
            free[count, 0], free[count, 1], free[count, 2] = SHIFT, j, j
            count += problem.error_precision[j] > 0
    return count


def gather(theta: Floats, free: Ints) -> Floats:
    """Return the values of the free entries."""
    return theta[free[:, 0], free[:, 1], free[:, 2]]


def starting_values(problem: Problem, graph: Ints, free: Ints, covariance: Floats) -> Floats:
    """Return the free entries' values from regressions under the latents' `covariance`, (L, L)."""
    owner = problem.owner
    release = residual_weights(covariance, (graph == ARROW)[owner][:, owner])
    noise = (release.T @ covariance @ release) * (owner[:, None] == owner)
    return gather(np.array([-release, noise, 0 * noise]), free)


def residual_weights(covariance: Floats, given: Bools) -> Floats:
    """Return weights, (L, L), whose column j makes j's residual on the variables `given[:, j]`."""
    size = len(given)
    weights, index, work = np.eye(size), np.empty(size, np.int64), np.empty((size, size + 1))
    _regress_each(np.array(covariance, order="C"), given.T.copy(), weights, index, work)
    return weights


@in_place
def _regress_each(
    covariance: Floats, predictors: Bools, weights: Floats, index: Ints, work: Floats
) -> None:
    for j in range(len(predictors)):
        count = 0
        for i in range(len(predictors)):
            index[count] = i
            count += predictors[j, i]
        index[count] = j
        for a in range(count):
            for b in range(count + 1):
                work[a, b] = covariance[index[a], index[b]]
        for e in range(count):  # Gauss and Jordan's elimination
            for a in range(count):
                factor = (a != e) * work[a, e] / work[e, e]
                for b in range(e + 1, count + 1):
                    work[a, b] -= factor * work[e, b]
        for a in range(count):
            weights[index[a], j] = -work[a, count] / work[a, a]
