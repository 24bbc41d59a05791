"""Turn an edge round, or into a hidden cause, and leave the distribution as it is."""

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.kernels import cholesky, in_place, solve
from mc2vae_plugin.structure.parameters import ARROW, HIDDEN, NOISE, WEIGHT


@in_place
def set_aside(owner: Ints, grams: Floats, row_of: Ints, a: int, b: int) -> None:
    """Copy two nodes' rows of T to the spare rows of `grams`, and let `row_of` point there."""
    spare = grams.shape[1]
    for j in range(len(owner)):
        if (owner[j] == a) | (owner[j] == b):
            row_of[j] = spare = spare - 1
            for plane in range(3):
                for k in range(grams.shape[1]):
                    grams[plane, spare, k] = grams[plane, k, spare] = grams[plane, j, k]
                grams[plane, spare, spare] = grams[plane, j, j]


@in_place
def absorb(
    starts: Ints,
    theta: Floats,
    grams: Floats,
    row_of: Ints,
    graph: Ints,
    source: int,
    target: int,
    work: Floats,
) -> None:
    """Let the target's equation take in the source's, with its parents and hidden causes.

    An arrow from the source is substituted away, which leaves their noises correlated. Without
    one, the target's noise is regressed on the source's, which leaves an arrow.
    """
    first, size = starts[source], starts[source + 1] - starts[source]
    by = work[size, :size]
    for j in range(starts[target], starts[target + 1]):
        for i in range(size):
            by[i] = theta[NOISE, first + i, j]
            for k in range(i + 1):
                work[i, k] = theta[NOISE, first + i, first + k]
        cholesky(work, size)
        solve(work, by)
        for i in range(first, first + size):  # e_j becomes e_j - factor e_i
            factor = -theta[WEIGHT, i, j] if graph[source, target] == ARROW else by[i - first]
            for k in range(len(row_of)):
                theta[WEIGHT, k, j] -= factor * theta[WEIGHT, k, i]
                theta[NOISE, k, j] -= factor * theta[NOISE, k, i]
            theta[WEIGHT, i, j] += factor
            for k in range(len(row_of)):
                theta[NOISE, j, k] -= factor * theta[NOISE, i, k]
            to, of = row_of[i], row_of[j]
            for plane in range(3):  # T_i becomes T_i + factor T_j
                for k in range(grams.shape[1]):
                    grams[plane, k, to] += factor * grams[plane, k, of]
                grams[plane, to, to] += factor * grams[plane, of, to]
                for k in range(grams.shape[1]):
                    grams[plane, to, k] = grams[plane, k, to]
    for m in range(len(graph)):
        graph[m, target] |= graph[m, source]
        graph[target, m] |= graph[m, source] & HIDDEN
    graph[source, target] = graph[target, source] = graph[target, target] = 0
