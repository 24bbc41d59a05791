"""Direct undirected edges where the noise is clearly not Gaussian."""

import itertools
from functools import cache, partial

import numpy as np
from scipy.special import chdtrc, chdtri

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.measurement.moments import standardise
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores, dependence, non_normality

#: Fourth cumulants of fewer subjects are too erratic to carry an arrow.
_LEAST_SUBJECTS = 200
#: The two ends' Jarque-Bera statistics must reach this (p = 0.001) for a test to be run.
_NON_NORMAL = 18.5
#: The winning direction must fit at this level, and beat the other's chi-squared by `_MARGIN`.
_FITS = 1e-3
_MARGIN = 10.0
#: The most unoriented common neighbours that are tried as confounders, in every combination.
_MOST_CONFOUNDERS = 4


class NoiseShapes:
    """Tests of arrows by cumulants. They apply to channels whose scores keep their shape."""

    def __init__(self, scores: Scores, keeps_shape: Bools, dag: Bools) -> None:
        self._scores, self._keeps_shape = scores, keeps_shape
        # If the noises of one DAG that fits are Gaussian, so is everything else.
        self._gaussian = np.sort(non_normality(scores.noises(dag)))[-2:].sum() < _NON_NORMAL
        self._misfit = cache(partial(_misfit, scores))
        self._non_normal = cache(partial(_non_normal, scores))

    def orient(self, pattern: Pattern, among: Bools | bool = True) -> Pattern:
        """Direct the undirected edges `among` these that the cumulants settle, clearest first."""
        while not self._gaussian:
            lines = np.argwhere(np.triu(pattern.guess & pattern.guess.T & among)).tolist()
            verdicts = [verdict for a, b in lines if (verdict := self._verdict(pattern, a, b))]
            if not verdicts:
                break
            _, cause, effect = max(verdicts)
            pattern = pattern.direct(cause, effect, "non-gaussianity")
        return pattern

    def objection(self, pattern: Pattern, channels: Bools) -> float:
        """Return how far the edges at these channels misfit, as a deviance."""
        if self._gaussian:
            return 0.0
        total = 0.0
        for a, b in np.argwhere(np.triu(pattern.joined) & (channels | channels[:, None])).tolist():
            if fits := self._fits(pattern, a, b):
                statistic, freedom, _, _ = fits[0]
                total += max(statistic - chdtri(freedom, 0.02), 0) if statistic < np.inf else 0
        return total

    def _telling(self, a: int, b: int, given: frozenset[int]) -> bool:
        odd = self._non_normal(a, given) + self._non_normal(b, given) > _NON_NORMAL
        return odd and bool(self._keeps_shape[[a, b]].all())

    def _verdict(self, pattern: Pattern, a: int, b: int) -> tuple[float, int, int] | None:
        """Return the margin, cause and effect, if one direction fits and the other fits worse."""
        if len(fits := self._fits(pattern, a, b)) < 2:
            return None
        (best, freedom, cause, effect), (worst, *_) = fits
        if _MARGIN < worst - best < np.inf and chdtrc(freedom, best) > _FITS:
            return worst - best, cause, effect
        return None

    def _fits(self, pattern: Pattern, a: int, b: int) -> list[tuple[float, int, int, int]]:
        """Return (chi-squared, degrees, cause, effect) for each open direction, best first."""
        parents = frozenset(np.flatnonzero(pattern.arrows[:, [a, b]].any(axis=1)).tolist()) - {a, b}
        if not self._telling(a, b, parents):
            return []
        common = np.flatnonzero(pattern.lines[a] & pattern.lines[b]).tolist()
        options = [parents.union(s) for s in _subsets(common * (len(common) <= _MOST_CONFOUNDERS))]
        return sorted(
            (*min(self._misfit(cause, effect, given) for given in options), cause, effect)
            for cause, effect in ((a, b), (b, a))
            if pattern.marks[cause, effect]
        )


def _non_normal(scores: Scores, channel: int, given: frozenset[int]) -> float:
    weights = scores.residual_weights([channel], given)
    return float(non_normality(scores.combine(weights)).sum())


def _subsets(items: list[int]) -> list[tuple[int, ...]]:
    return [s for size in range(len(items) + 1) for s in itertools.combinations(items, size)]


def _misfit(scores: Scores, cause: int, effect: int, given: frozenset[int]) -> tuple[float, int]:
    """Return the chi-squared, and its degrees, against `cause -> effect` with those parents."""
    of_causes = scores.residual_weights([cause], given)
    of_effects = scores.residual_weights([effect], given | {cause})
    causes, effects = of_causes.shape[1], of_effects.shape[1]
    weights = np.hstack([of_causes, of_effects])
    values = scores.combine(weights)
    values = values[~np.isnan(values).any(axis=1)]
    freedom = 5 * causes * effects
    if len(values) < _LEAST_SUBJECTS:
        return np.inf, freedom
    z, sd = standardise(values)[0].T.copy(), values.std(axis=0)
    signal = np.einsum("ia,ij,ja->a", weights, scores.covariance, weights)
    statistic = 0.0
    for a, b in itertools.product(range(causes), range(causes, len(z))):
        # A wrong error variance moves the slope by (weights' errors) / (the cause's variance).
        doubt = np.linalg.norm(weights[:, a] * weights[:, b] * scores.moments.error_sd)
        slope_sd = float(doubt / signal[a] * sd[a] / sd[b])
        statistic += dependence(z[a], z[b], min(signal[a] / sd[a] ** 2, 1), slope_sd)
    return statistic, freedom
