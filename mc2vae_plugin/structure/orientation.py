"""Direct undirected edges where the noise is clearly not Gaussian."""

import itertools
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores, dependence, non_normality, standardise

import os

#: Fourth cumulants of fewer subjects are too erratic to carry an arrow.
_LEAST_SUBJECTS = 200
#: The two ends' Jarque-Bera statistics must reach this (p = 0.001) for a test to be run.
_NON_NORMAL = 18.5
#: The winning direction must fit at this level, and beat the other's chi-squared by `_MARGIN`.
_FITS = float(os.environ.get("FITS", 1e-3))
_MARGIN = float(os.environ.get("MARGIN", 10))
#: The most unoriented common neighbours that are tried as confounders, in every combination.
_MOST_CONFOUNDERS = 4


def orient_by_noise(pattern: Pattern, scores: Scores, faithful: Callable[[int], bool]) -> Pattern:
    """Add arrows, the clearest first. `faithful(m)` says if m's scores keep its latent's shape."""
    nodes = np.arange(len(pattern.marks))

    @cache
    def misfit(cause: int, effect: int, given: frozenset[int]) -> tuple[float, int]:
        return _misfit(scores, nodes == cause, nodes == effect, np.isin(nodes, list(given)))

    @cache
    def telling(a: int, b: int, given: frozenset[int]) -> bool:
        weights = scores.residual_weights(
            scores.latents_of(np.isin(nodes, [a, b])),
            scores.latents_of(np.isin(nodes, list(given))),
        )
        odd = non_normality(scores.combine(weights)).sum() > _NON_NORMAL
        return bool(odd) and faithful(a) and faithful(b)

    while True:
        verdicts = []
        for a, b in np.argwhere(np.triu(pattern.lines)).tolist():
            parents = frozenset(np.flatnonzero(pattern.arrows[:, [a, b]].any(axis=1)).tolist())
            common = np.flatnonzero(pattern.lines[a] & pattern.lines[b]).tolist()
            if len(common) > _MOST_CONFOUNDERS:
                common = []
            if not telling(a, b, parents):
                continue
            options = [parents.union(extra) for extra in _subsets(common)]
            (forward, freedom), (backward, _) = (
                min(misfit(cause, effect, given) for given in options)
                for cause, effect in ((a, b), (b, a))
            )
            margin = abs(forward - backward)
            if margin > _MARGIN and chdtrc(freedom, min(forward, backward)) > _FITS:
                verdicts.append((margin, (a, b) if forward < backward else (b, a)))
        if not verdicts:
            return pattern
        pattern = pattern.direct(*max(verdicts)[1], "non-gaussianity")


def _subsets(items: list[int]) -> list[tuple[int, ...]]:
    return [s for size in range(len(items) + 1) for s in itertools.combinations(items, size)]


def _misfit(scores: Scores, cause: Bools, effect: Bools, given: Bools) -> tuple[float, int]:
    """Return the chi-squared, and its degrees, against `cause -> effect` with those parents."""
    causes, effects = scores.latents_of(cause), scores.latents_of(effect)
    of_causes = scores.residual_weights(causes, scores.latents_of(given))
    of_effects = scores.residual_weights(effects, scores.latents_of(given | cause))
    weights = np.hstack([of_causes, of_effects])
    values = scores.combine(weights)
    values = values[~np.isnan(values).any(axis=1)]
    freedom = 5 * len(causes) * len(effects)
    if len(values) < _LEAST_SUBJECTS:
        return np.inf, freedom
    z, sd = standardise(values)[0].T.copy(), values.std(axis=0)
    signal = np.einsum("ia,ij,ja->a", weights, scores.covariance, weights)
    statistic = 0.0
    for a, b in itertools.product(range(len(causes)), range(len(causes), len(z))):
        # A wrong error variance moves the slope by (weights' errors) / (the cause's variance).
        doubt = np.linalg.norm(weights[:, a] * weights[:, b] * scores.moments.error_sd)
        slope_sd = float(doubt / signal[a] * sd[a] / sd[b])
        statistic += dependence(z[a], z[b], min(signal[a] / sd[a] ** 2, 1), slope_sd)
    return statistic, freedom
