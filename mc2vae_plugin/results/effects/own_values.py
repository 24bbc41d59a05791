"""Regressions of columns on a one-column cause in its own values, not on its latent.

The latent may be a normal score, be rescaled by site, or merge levels. None of that may bend an
effect that is stated in the user's units.
"""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints, group_sums
from mc2vae_plugin.results.effects.rows import ScoredRows, residuals

#: A cause with more values than this is a straight line.
MOST_LEVELS = 12


class Response(NamedTuple):
    """How P columns, in their standard deviations, follow one cause given its drawn parents."""

    #: The cause's K + 1 values, or none if the K = 1 coefficient is a slope.
    levels: Floats
    #: Each later level against the first, (K, P), and their robust covariance, (K, K, P).
    coefficients: Floats
    covariance: Floats

    @classmethod
    def of(cls, cause: Floats, parents: Ints, outcomes: Floats, rows: ScoredRows) -> "Response":
        """Regress each column among the subjects who have it, the cause and the parents."""
        levels = np.unique(cause[~np.isnan(cause)])
        levels = levels if len(levels) <= MOST_LEVELS else levels[:0]
        unit = 1.0 if len(levels) else float(np.nanstd(cause))
        x = 1.0 * (cause[:, None] == levels[1:]) if len(levels) else cause[:, None] / unit
        x = residuals(np.where(np.isnan(cause)[:, None], np.nan, x), rows.basis, rows.weights)
        z, count = np.column_stack([x, np.ones(len(x)), rows.scores[:, parents]]), x.shape[1]
        weights = rows.weights[:, None] * ~np.isnan(outcomes + z.sum(axis=1, keepdims=True))
        z, y, total = np.nan_to_num(z), np.nan_to_num(outcomes), weights.sum(axis=0).clip(1e-300)
        grams = np.array([(z.T * column) @ weights for column in z.T]).T  # (P, k, k)
        error = np.diag(np.append(np.zeros(count + 1), rows.errors[parents]))
        bread = np.linalg.pinv(grams - total[:, None, None] * error, hermitian=True)
        slopes = np.einsum("pij,jp->ip", bread, z.T @ (weights * y))
        left, influence = weights * (y - z @ slopes), []
        for k in range(count):
            terms = left * (z @ bread[:, k].T)
            terms -= weights * terms.sum(axis=0) / total
            influence.append(terms if rows.unit is None else group_sums(terms, rows.unit))
        subjects, units = (weights > 0).sum(axis=0), np.count_nonzero(influence[0], axis=0)
        freedom = subjects - z.shape[1] - rows.spent + 1
        small_sample = (subjects - 1) / freedom.clip(1) * units / (units - 1).clip(1)
        covariance = np.einsum("knp,lnp->klp", influence, influence) * small_sample / unit**2
        fewest = ((cause == levels[:, None]) @ (1.0 * (weights > 0))).min(axis=0, initial=np.inf)
        covariance[..., (np.minimum(fewest, units) < 2) | (freedom < 1)] = np.nan
        return cls(levels, slopes[:count] / unit, covariance)

    def contrast(self, start: float, end: float, column: int) -> tuple[float, float]:
        """Return a column's change and its variance. Between two levels it is interpolated."""
        change = np.array([end - start])
        if len(self.levels):
            tents = [np.interp([start, end], self.levels, at) for at in np.eye(len(self.levels))]
            change = np.diff(tents[1:])[:, 0]
        variance = change @ self.covariance[..., column] @ change
        return float(change @ self.coefficients[:, column]), float(
            np.nan_to_num(variance, nan=np.inf)
        )
