"""The mean and covariance of latents seen through error and gaps, by maximum likelihood.

EM takes as complete data the readings `y` that a typical subject gives, with covariance `K^-1`.
A subject's *rough* readings, the set A, lack `y_A` or add error to it. Given the readings, `y_A`
has the covariance `S = (K_AA + F)^-1`, where F is the added error's precision: zero in a gap.
So a step costs nothing for what is complete, however many covariates there are.
"""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, inverse, kernel

#: Added to every variance, so that an exact relation leaves a little noise to compute with.
_JITTER = 1e-6
_CELLS_AT_ONCE = 1_000_000


class Readings(NamedTuple):
    """n subjects' readings of P variables, the D latents first. r subjects have rough ones."""

    values: Floats  # (n, P); a gap may hold NaN
    #: The covariance of a typical subject's error: (P, P).
    error: Floats
    rows: Ints  # (r,)
    rough: Bools  # (r, P)
    #: F, banded: `[row, i, b]` is its entry for latents i and i - b. (r, D, B).
    added: Floats


class Gaussian(NamedTuple):
    """The variables' distribution, without the readings' error."""

    mean: Floats  # (P,)
    covariance: Floats  # (P, P)
    #: The inverse covariance of a subject's readings, zero in gaps, averaged over subjects.
    precision: Floats  # (P, P)


def fit_gaussian(readings: Readings, weights: Floats) -> Gaussian:
    """Fit by EM, to rows whose weights sum to 1."""
    n, size = readings.values.shape
    first, second = weighted_sums(readings.values, weights)
    second += _JITTER * np.eye(size)
    state = np.vstack([first, second - np.outer(first, first)])  # y's mean, then its covariance
    if not len(readings.rows):
        return Gaussian(first, state[1:] - readings.error, np.linalg.inv(state[1:]))
    trail = [state]
    for _ in range(300):
        precision = np.linalg.inv(state[1:])
        moved, products, doubt = expect(readings, weights, state[0], precision, np.zeros((0, 0)))
        mean = first + moved
        total = second + products + products.T + doubt - np.outer(mean, mean)
        relative, state = precision @ (total - state[1:]), np.vstack([mean, total])
        if n * np.vdot(relative, relative.T) < 0.01:  # about the deviance that the step gained
            break
        trail.append(state)
        if len(trail) == 3:
            state = _extrapolate(*trail)
            trail = [state]
    return Gaussian(mean, total - readings.error, precision - precision @ doubt @ precision)


def weighted_sums(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted sums of the columns and of their products, with NaN as zero."""
    size = values.shape[1]
    first, second, step = np.zeros(size), np.zeros((size, size)), -(-_CELLS_AT_ONCE // size)
    for start in range(0, len(values), step):
        roots = np.sqrt(weights[start : start + step])
        scaled = values[start : start + step] * roots[:, None]
        scaled[np.isnan(scaled)] = 0
        first += roots @ scaled
        second += scaled.T @ scaled
    return first, second


def _extrapolate(first: Floats, second: Floats, third: Floats) -> Floats:
    """Jump along three EM iterates (SQUAREM), unless that loses positive definiteness."""
    step, bend = second - first, third - 2 * second + first
    reach = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-300), 1, 8)
    jump: Floats = first + 2 * reach * step + reach**2 * bend
    # Staying above half of the last covariance keeps the jump where EM is well behaved.
    return jump if np.linalg.eigvalsh(jump[1:] - third[1:] / 2)[0] > 0 else third


@kernel
def expect(
    readings: Readings, weights: Floats, mean: Floats, precision: Floats, filled: Floats
) -> tuple[Floats, Floats, Floats]:
    """The E step. Readings x move by `m = -S (K (x - mean))_A`, to y's expectation.

    Returns the weighted sums of m, `m (x + m / 2)'` and S. The expectations are written into
    `filled`, (n, P), unless it is empty.
    """
    values, _, rows, rough, added = readings
    size = len(mean)
    moved, products, doubt = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
    x, pull, move, where = np.empty(size), np.empty(size), np.empty(size), np.empty(size, np.int64)
    for r in range(len(rows)):
        row, count = rows[r], 0
        for i in range(size):
            x[i] = 0.0 if np.isnan(values[row, i]) else values[row, i]
            where[count] = i
            count += rough[r, i]
        root = np.empty((count, count))
        for a in range(count):
            i, pull[a] = where[a], 0.0
            for j in range(size):
                pull[a] += precision[i, j] * (x[j] - mean[j])
            for b in range(a + 1):
                root[a, b] = precision[i, where[b]]
                if i < added.shape[1] and i - where[b] < added.shape[2]:
                    root[a, b] += added[r, i, i - where[b]]
        cholesky(root, count)
        covariance = inverse(root)
        for a in range(count):
            move[a] = 0.0
            for b in range(count):
                move[a] -= covariance[a, b] * pull[b]
                doubt[where[a], where[b]] += weights[row] * covariance[a, b]
            x[where[a]] += move[a] / 2
        for a in range(count):
            i, share = where[a], weights[row] * move[a]
            moved[i] += share
            for j in range(size):
                products[i, j] += share * x[j]
            if len(filled):
                filled[row, i] = x[i] + move[a] / 2
    return moved, products, doubt
