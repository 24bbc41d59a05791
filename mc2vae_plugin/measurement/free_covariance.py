"""The mean and covariance of latents seen through error and gaps, by maximum likelihood."""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.kernels import cholesky, inverse, kernel

#: Added to every variance, so that an exact relation leaves a little noise to compute with.
_JITTER = 1e-6
_ROWS_AT_ONCE = 50_000


class Readings(NamedTuple):
    """Noisy readings of D variables, sorted into G groups of subjects with like gaps."""

    values: Floats  # (n, D), NaN in a gap
    starts: Ints  # (G + 1,): where each group's rows begin
    #: Each group's error covariance, banded: `[g, i, b]` is that of variables i and i - b.
    errors: Floats  # (G, D, B)
    weights: Floats  # (n,), with a sum of 1


class Gaussian(NamedTuple):
    """The variables' distribution, without the readings' error."""

    mean: Floats  # (D,)
    covariance: Floats  # (D, D)
    #: The inverse covariance of a subject's readings, zero in gaps, averaged over subjects.
    precision: Floats  # (D, D)


def fit_gaussian(readings: Readings, least_error: Floats) -> Gaussian:
    """Fit by EM, taking as complete data the readings with no gap and error `least_error`."""
    n, size = readings.values.shape
    if len(readings.errors) == 1 and not np.isnan(readings.values[0]).any():
        mean = readings.weights @ readings.values
        total = weighted_gram(readings.values, readings.weights) - np.outer(mean, mean)
        total += _JITTER * np.eye(size)
        return Gaussian(mean, total - unband(readings.errors[0]), np.linalg.inv(total))
    state = np.vstack([np.zeros(size), np.eye(size) + least_error])  # the mean, then C + error
    trail = [state]
    for _ in range(300):
        mean, total = state[0], state[1:]
        pulls, precision = weigh_readings(readings, mean, total - least_error)
        shift = total @ (readings.weights @ pulls)
        change = total @ (weighted_gram(pulls, readings.weights) - precision) @ total - np.outer(
            shift, shift
        )
        state = np.vstack([mean + shift, total + (change + change.T) / 2 + _JITTER * np.eye(size)])
        relative = precision @ change
        if n * np.vdot(relative, relative.T) < 0.01:  # about the deviance that the step gained
            break
        trail.append(state)
        if len(trail) == 3:
            state = _extrapolate(*trail)
            trail = [state]
    return Gaussian(state[0], state[1:] - least_error, precision)


def weighted_gram(values: Floats, weights: Floats) -> Floats:
    """Return `values' diag(weights) values`, without a copy of all rows."""
    pieces = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(values), _ROWS_AT_ONCE))
    return np.asarray(sum((values[rows].T * weights[rows]) @ values[rows] for rows in pieces))


def unband(banded: Floats) -> Floats:
    """Return the symmetric matrix of one group's banded errors."""
    lower = sum(np.diag(banded[b:, b], -b) for b in range(banded.shape[1]))
    return np.asarray(lower + np.tril(lower, -1).T)


def _extrapolate(first: Floats, second: Floats, third: Floats) -> Floats:
    """Jump along three EM iterates (SQUAREM), unless that loses positive definiteness."""
    step, bend = second - first, third - 2 * second + first
    reach = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-300), 1, 8)
    jump: Floats = first + 2 * reach * step + reach**2 * bend
    # Staying above half of the last covariance keeps the jump where EM is well behaved.
    return jump if np.linalg.eigvalsh(jump[1:] - third[1:] / 2)[0] > 0 else third


@kernel
def weigh_readings(readings: Readings, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Return each subject's `K (t - mean)`, and the mean of K, the readings' precision."""
    values, starts, errors, weights = readings
    n, size = values.shape
    pulls, mean_precision = np.zeros((n, size)), np.zeros((size, size))
    seen = np.empty(size, np.int64)
    for g in range(len(errors)):
        count = 0
        for i in range(size):
            if not np.isnan(values[starts[g], i]):
                seen[count] = i
                count += 1
        if count == 0:
            continue
        root = np.empty((count, count))
        for a in range(count):
            for b in range(a + 1):
                i, j = seen[a], seen[b]
                root[a, b] = covariance[i, j]
                if i - j < errors.shape[2]:
                    root[a, b] += errors[g, i, i - j]
        cholesky(root, count)
        precision, share = inverse(root), weights[starts[g] : starts[g + 1]].sum()
        for a in range(count):
            for b in range(count):
                mean_precision[seen[a], seen[b]] += precision[a, b] * share
        for row in range(starts[g], starts[g + 1]):
            for a in range(count):
                pull = 0.0
                for b in range(count):
                    pull += precision[a, b] * (values[row, seen[b]] - mean[seen[b]])
                pulls[row, seen[a]] = pull
    return pulls, mean_precision
