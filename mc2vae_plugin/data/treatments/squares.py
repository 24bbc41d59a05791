"""A squared term for each covariate whose effect is curved, as that of age often is.

A curve that a straight adjustment leaves in several channels passes for edges between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints

#: The square levels off this many standard deviations out, so that no subject dominates it.
_REACH = 4.0
#: The chance that a covariate whose effects are all straight gets a square.
_LEVEL = 0.02


@dataclass(frozen=True)
class Squares:
    """Appends the standardised part of a column's square that the column does not explain."""

    columns: Ints
    #: (3, k): the weights of 1, the column and its square.
    weights: Floats

    @classmethod
    def fit(cls, z: Floats, among: Ints, channels: Sequence[Floats]) -> "Squares | None":
        """Return the squares, `among` the standardised covariates, that some channel follows."""
        from scipy.special import ndtri

        columns = np.array([j for j in among if len(np.unique(z[~np.isnan(z[:, j]), j])) > 2])
        if not len(columns):
            return None
        weights = np.transpose([_orthogonalise(z[:, j]) for j in columns])
        terms = np.nan_to_num(cls(columns, weights)._terms(z)).T
        scores = []
        for x in channels:
            filled = np.where(np.isnan(x), 0.0, x)
            scores.append(np.abs(terms @ filled) / np.sqrt(terms**2 @ filled**2 + 1e-12))
        z_scores = np.hstack(scores)
        curved = z_scores.max(axis=1) > -ndtri(_LEVEL / 2 / z_scores.shape[1])
        return cls(columns[curved], weights[:, curved]) if curved.any() else None

    def forward(self, z: Floats) -> Floats:
        """Return the working columns with the squares after them."""
        return np.hstack([z, self._terms(z)])

    def _terms(self, z: Floats) -> Floats:
        x, (constant, linear, square) = z[:, self.columns], self.weights
        return np.asarray(constant + linear * x + square * np.minimum(x**2, _REACH**2))


def _orthogonalise(column: Floats) -> Floats:
    x = column[~np.isnan(column)]
    square = np.minimum(x**2, _REACH**2)
    slope, constant = np.polyfit(x, square, 1)
    return np.asarray(np.array([-constant, -slope, 1]) / (np.std(square - slope * x) + 1e-12))
