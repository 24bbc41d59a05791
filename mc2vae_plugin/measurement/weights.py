"""How much each subject weighs: by the survey's design, and less if the subject is odd.

A subject is odd if the scores lie further from everyone else's than the study's own tail lets one
expect of n subjects. The weight is `min(1, n p)^2` for a tail probability p, so it is 1 for nearly
everyone and falls smoothly to nothing.
"""

import numpy as np
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.cohort import SAMPLE_ROWS
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.measurement.free_covariance import Gaussian
from mc2vae_plugin.measurement.messages import CohortMessages
from mc2vae_plugin.measurement.moments import positive_definite

#: How often anyone is found odd by chance, or a latent's extremes are found to show in others.
_ALPHA = 0.01
#: The tail is measured between these shares of subjects. More than the smaller share, if they are
#: extreme in one way, are a subpopulation that lengthens the tail and keeps its weight.
_BODY, _FEW = 0.2, 0.04


def row_weights(design: RowDesign, robustness: Floats) -> Floats:
    """Return weights whose sum is the effective number of subjects (Kish 1965)."""
    if design.weight is None:
        return robustness
    return robustness * design.weight * float(design.weight.sum() / (design.weight @ design.weight))


def robustness_weights(messages: CohortMessages, gaussian: Gaussian, judged: Bools) -> Floats:
    """Return each subject's weight, from the `judged` latents given the rest and the covariates."""
    n = len(messages.values)
    weights, stride = np.ones(n), -(-n // SAMPLE_ROWS)
    judged = np.append(judged, np.zeros(len(gaussian.mean) - len(judged), dtype=bool))
    for start in range(stride if judged.any() else 0):
        rows = slice(start, None, stride)
        values, total = messages.take(rows).completed(gaussian)
        weights[rows] = _settle(values, total, judged)
    return weights


def _settle(values: Floats, total: Floats, judged: Bools) -> Floats:
    """Alternate weights and the weighted covariance, starting from everyone's covariance."""
    if not judged.all():
        given = ~judged
        project = np.eye(len(total))[:, judged]
        project[given] = -np.linalg.lstsq(total[given][:, given], total[given][:, judged], 1e-9)[0]
        values, total = values @ project, project.T @ total @ project
    n, size = values.shape
    weights: Floats = np.ones(n)
    distance = np.einsum("ij,ij->i", values @ np.linalg.inv(total), values)
    if chdtrc(size, distance.max()) > _ALPHA / n:
        return weights
    # Gaps hold expectations, so the rows' own covariance lacks this much.
    unseen, real = (
        positive_definite(total - values.T @ values / n, 1e-9),
        np.zeros(size, dtype=bool),
    )
    for _ in range(20):
        centred = values - weights @ values / weights.sum()
        precision = np.linalg.inv((centred.T * weights) @ centred / weights.sum() + unseen)
        pulls = centred @ precision
        distance = np.einsum("ij,ij->i", pulls, centred)
        # z[i, j]: how far latent j is from what the subject's other latents predict
        z = pulls / np.sqrt(precision.diagonal())
        worst = np.abs(z).argmax(axis=1)
        extreme = z[np.arange(n), worst]
        # How many subjects would lie this far out: in that latent, in all, and in all but that
        tops = np.quantile(np.abs(z), [1 - _BODY, 1 - _FEW], axis=0)[:, worst]
        alone = z.size * _tail(np.abs(extreme), tops)
        radii = np.sqrt(np.clip([distance, distance - extreme**2], 0, None))
        whole, rest = n * _tail(radii, np.quantile(radii[0], [1 - _BODY, 1 - _FEW]))
        lone = (alone < 1) & (rest > 1)
        real |= _echoed(centred[lone] * np.sign(extreme[lone, None]), worst[lone], precision)
        expected = np.where(real[worst], rest, np.minimum(whole, alone))
        previous, weights = weights, expected.clip(1e-3, 1) ** 2
        if np.abs(weights - previous).max() < 0.1:
            break
    return weights if weights.min() < _ALPHA**2 else np.ones(n)


def _tail(values: Floats, quantiles: Floats) -> Floats:
    """Return the chance of exceeding `values`, in an exponential tail through two quantiles."""
    body, few = quantiles
    steps = ((values - few) / (few - body + 1e-12)).clip(-1)
    return np.asarray(_FEW * (_FEW / _BODY) ** steps)


def _echoed(rows: Floats, latents: Ints, precision: Floats) -> Bools:
    """Return the latents whose extremes are real, from `rows` that are each high in one of them.

    A slip of measurement leaves the subject's other latents alone. A real extreme shows in its
    causes or effects, and counts against nobody.
    """
    member = np.eye(len(precision))[latents]
    shifts = member.T @ rows
    pulls = shifts @ precision
    others = (shifts * pulls).sum(axis=1) - pulls.diagonal() ** 2 / precision.diagonal()
    statistic = others.clip(0) / member.sum(axis=0).clip(1)
    return np.asarray(chdtrc(max(len(precision) - 1, 1), statistic) < _ALPHA / len(precision))
