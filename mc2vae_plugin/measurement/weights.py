"""How much each subject weighs: by the survey's design, and less if the subject is odd.

A subject is odd if the scores lie further from everyone else's than any of n Gaussian subjects'
would. The weight is `min(1, n p)` for a tail probability p, so it falls smoothly to nothing.
"""

import numpy as np
from scipy.special import chdtrc, chdtri

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.cohort import SAMPLE_ROWS
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.measurement.free_covariance import Gaussian, weighted_gram
from mc2vae_plugin.measurement.messages import CohortMessages

#: The share of Gaussian studies in which anyone is found odd, and in which a latent's extremes
#: are found to show in other latents by chance.
_ALPHA = 0.01
#: A larger share of subjects who are extreme in one way is a subpopulation, and keeps its weight.
_FEW = 0.04


def row_weights(design: RowDesign, robustness: Floats) -> Floats:
    """Return weights whose sum is the effective number of subjects (Kish 1965)."""
    if design.weight is None:
        return robustness
    return robustness * design.weight * float(design.weight.sum() / (design.weight @ design.weight))


def robustness_weights(messages: CohortMessages, gaussian: Gaussian, judged: Bools) -> Floats:
    """Return each subject's weight, from the `judged` latents given the rest and the covariates."""
    n = len(messages.values)
    weights, stride = np.ones(n), -(-n // SAMPLE_ROWS)
    for start in range(stride if judged.any() else 0):
        rows = slice(start, None, stride)
        values, total = messages.take(rows).completed(gaussian)
        weights[rows] = _settle(values, total, np.flatnonzero(judged))
    return weights


def _settle(values: Floats, total: Floats, judged: Ints) -> Floats:
    """Alternate weights and the weighted covariance, starting from everyone's covariance."""
    n, size = values.shape
    given = np.setdiff1d(np.arange(size), judged)
    slopes = np.linalg.lstsq(total[np.ix_(given, given)], total[np.ix_(given, judged)], 1e-9)[0]
    project = np.eye(size)[:, judged]
    project[given] = -slopes
    values = values @ project
    weights: Floats = np.ones(n)
    # Gaps hold expectations, so the rows' own covariance lacks this much.
    unseen = project.T @ total @ project - values.T @ values / n
    excused = np.zeros(len(judged), dtype=bool)
    for step in range(20):
        centred = values - weights @ values / weights.sum()
        precision = np.linalg.inv(weighted_gram(centred, weights / weights.sum()) + unseen)
        # z[i, j]: how far latent j is from what the subject's other latents predict
        z = centred @ (precision / np.sqrt(precision.diagonal()))
        distance = np.einsum("ij,ij->i", centred @ precision, centred)
        previous, (weights, excused) = weights, _weigh(centred, precision, z, distance, excused)
        if step == 0 and weights.min() > _ALPHA / 2:
            return np.ones(n)
        if step > 0 and weights.mean() < 1 - _FEW:
            return previous
        if np.abs(weights - previous).max() < 0.05:
            break
    return weights


def _weigh(
    centred: Floats, precision: Floats, z: Floats, distance: Floats, excused: Bools
) -> tuple[Floats, Bools]:
    """Return the weights, and the latents whose extremes are real.

    A slip of measurement leaves the subject's other latents alone. A real extreme shows in its
    causes or effects, and counts against nobody.
    """
    n, size = z.shape
    lone_cut = chdtri(1, 1 / (n * size))
    # A cluster that holds a share f of the subjects lies at a squared distance of at most 1 / f.
    joint_cut = max(chdtri(size, 1 / n), size + 1 / _FEW)
    rows = np.flatnonzero(distance > lone_cut)
    worst = np.abs(z[rows]).argmax(axis=1)
    extreme, excused = z[rows, worst], excused.copy()
    lone = (extreme**2 > lone_cut) & (distance[rows] - extreme**2 < joint_cut)
    for j in np.unique(worst[lone]):
        mine = lone & (worst == j)
        shift, count = np.sign(extreme[mine]) @ centred[rows[mine]], mine.sum()
        pull = precision @ shift
        echo = (shift @ pull - pull[j] ** 2 / precision[j, j]) / count
        excused[j] |= chdtrc(max(size - 1, 1), echo) < _ALPHA / size
    counted = np.where(excused[worst], 0, extreme**2)
    joint = chdtrc(size, np.maximum(distance[rows] - extreme**2 + counted, 0))
    weights = np.ones(n)
    tails = np.minimum(joint / chdtrc(size, joint_cut), chdtrc(1, counted) * n * size)
    weights[rows] = tails.clip(1e-6, 1)
    return weights, excused
