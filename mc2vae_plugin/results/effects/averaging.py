"""Average the classes' answers over the posterior."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.posterior import ARROW_BAR
from mc2vae_plugin.results.effects.classes import Answers

_TAIL = 0.025
_Z = -float(ndtri(_TAIL))
#: Bounds wider than this many standard deviations for each of the cause say nothing.
_WIDEST = 6.0


class Averages(NamedTuple):
    """The numbers of an `Effect`, for k outcomes: (k,) each."""

    estimate: Floats
    low: Floats
    high: Floats
    identified: Bools
    contested: Bools
    path_support: Floats


def average(
    weights: Floats, answers: Sequence[Answers], step: float, open_: Bools | np.bool_
) -> Averages:
    """Mix the answers to a `step` of so many standard deviations, with weights that sum to 1.

    The outcomes that are `open_` get bounds, but no estimate.
    """
    outcomes = np.arange(len(answers[0].reached))
    # Within a class nothing favours a direction, so its lowest and highest readings count.
    ends = np.empty((2, 2, len(answers), len(outcomes)))  # (low, high), (estimate, error)
    for k, answer in enumerate(answers):
        errors = np.sqrt(answer.variances)
        for end, sign in enumerate((1, -1)):
            chosen = np.argmin(sign * answer.estimates - _Z * errors, axis=0), outcomes
            ends[end, :, k] = answer.estimates[chosen], errors[chosen]
    low = _quantile(weights, ends[0, 0], ends[0, 1], _TAIL)
    high = -_quantile(weights, -ends[1, 0], ends[1, 1], _TAIL) + 0.0
    estimates, errors = ends[0]
    order = np.argsort(estimates, axis=0, kind="stable")
    middle = order[(np.cumsum(weights[order], axis=0) < 0.5).sum(axis=0), outcomes]
    estimate, error = estimates[middle, outcomes], errors[middle, outcomes]
    settled = ~np.array([answer.unsettled for answer in answers])
    agreeing = weights @ (
        settled & (np.abs(estimates - estimate) <= _Z * np.maximum(errors, error))
    )
    paths = (weights @ np.array([answer.reached for answer in answers])).clip(max=1)
    # Where the order is as sure as a drawn arrow and hardly any graph has a path, it is zero.
    ordered = (weights @ (ends[:, 1] == 0).all(axis=0) > ARROW_BAR) & (paths < _TAIL)
    low[ordered] = high[ordered] = estimate[ordered] = 0
    agreeing = np.where(ordered, 1, agreeing * ~open_)
    bounded = high - low <= _WIDEST * step + 1e-9
    identified = bounded & (agreeing > ARROW_BAR)
    return Averages(
        np.where(identified, estimate, math.nan),
        np.where(bounded, low, -math.inf),
        np.where(bounded, high, math.inf),
        identified,
        identified & (agreeing < 1 - _TAIL),
        paths,
    )


def _quantile(weights: Floats, means: Floats, errors: Floats, level: float) -> Floats:
    """Return a low quantile of each column's mixture of K normals, some of them points: (k,)."""
    finite = np.isfinite(errors)
    spread = np.where(finite, errors, 0)
    low, high = (means - 3 * spread).min(axis=0) - 1e-6, means.max(axis=0)
    for _ in range(40):
        middle = (low + high) / 2
        below = np.where(finite, ndtr((middle - means) / np.maximum(spread, 1e-300)), 1.0)
        past = weights @ below > level
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return np.where(weights @ ~finite > level, -math.inf, np.where(np.abs(high) < 1e-9, 0, high))
