"""Instruments: predictions of a channel from the others, which know nothing of its noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import chdtrc
from torch import Tensor

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.measurement.basis import CovariateBasis
from mc2vae_plugin.measurement.cross_moments import ROUNDING, CrossMoments
from mc2vae_plugin.model.curves import bend_basis
from mc2vae_plugin.spectrum import noise_edge

#: The chance of any false link in a study. One turns both channels' latents towards each other.
_LINK_ALPHA = 0.005
_RANK_ALPHA = 1e-4
#: A variate is a curve of earlier ones if that curve carries this share of its link. Noise in them
#: weakens the curve, so it is down to half where the first is poorly predicted. Tuned on `warped`.
_CURVE_SHARE = 0.3


class Canonical(NamedTuple):
    """The r canonical pairs of a channel's q readings and the K predictors linked to them."""

    #: The squared canonical correlations, falling: (r,).
    shares: Floats
    #: How many of them pass Bartlett's test.
    rank: int
    #: The covariance of each reading with each unit instrument: (q, r).
    covariance: Floats
    #: The pairs' weights, of the channel's readings (q, r) and of everyone's (P, r).
    own_weights: Floats
    weights: Floats
    predictors: int


class Predictors:
    """The variates that each channel offers to the others, given as weights of its readings."""

    def __init__(self, cross: CrossMoments, offers: Sequence[Floats]) -> None:
        self._cross = cross
        self._owner = np.repeat(np.arange(len(offers)), [offer.shape[1] for offer in offers])
        self._weights = np.zeros((len(cross.gram), len(self._owner)))
        for m, offer in enumerate(offers):
            self._weights[cross.parts[m], self._owner == m] = cross.whiten(m, offer)
        self._products = cross.gram @ self._weights  # (P, K)
        self._gram = self._weights.T @ self._products

    def canonical(self, m: int, basis: CovariateBasis, span: Floats) -> Canonical:
        """Relate the variates `span` of channel m's readings to the channels linked to them."""
        cross, n = self._cross, self._cross.together[m, m]
        own, products = cross.whiten(m, span), self._products[cross.parts[m]]
        linked = self._linked(m, own.T @ products, basis.freedom)
        gram = self._gram[np.ix_(linked, linked)]
        if basis.rows is not None:
            rows = basis.select(cross.values @ cross.values.new_tensor(self._weights[:, linked]))
            gram = (rows.double().T @ rows.double()).cpu().numpy()
        whiten = np.linalg.inv(np.linalg.cholesky(gram / n + ROUNDING * np.eye(len(gram)))).T
        covariance = products[:, linked] @ whiten / n
        left, correlations, right = np.linalg.svd(own.T @ covariance, full_matrices=False)
        shares = np.minimum(correlations**2, 1 - 1e-9)
        sizes, dropped = (own.shape[1], len(linked)), np.arange(len(shares))
        tails = -np.log1p(-shares[::-1]).cumsum()[::-1] * (basis.freedom - (sum(sizes) + 1) / 2)
        real = chdtrc((sizes[0] - dropped) * (sizes[1] - dropped), tails) < _RANK_ALPHA
        real[:1] = True
        weights = self._weights[:, linked] @ (whiten @ right.T)
        rank = int(real.cumprod().sum())
        return Canonical(shares, rank, covariance @ right.T, own @ left, weights, len(linked))

    def genuine(self, m: int, basis: CovariateBasis, pairs: Canonical, count: int) -> list[int]:
        """Return those of the first `count` pairs that are shared in their own right.

        Subjects who are noisy in every channel inflate chance correlation, so each pair gets a
        sandwich variance. Columns that bend share their bends, so a variate u_j is dropped
        if a spline f of earlier ones carries its link: `cov(f(u_<j), z_j) >= share cov(u_j, z_j)`.
        """
        if count < 2:
            return list(range(count))
        values = self._cross.values
        own = values[:, self._cross.parts[m]] @ values.new_tensor(pairs.own_weights[:, :count])
        variates = basis.select(own).double()
        instruments = basis.select(values @ values.new_tensor(pairs.weights[:, :count])).double()
        kept, size = [0], np.linalg.matrix_rank(pairs.own_weights)
        share = _CURVE_SHARE * max(pairs.shares[0], 0.5)
        for j in range(1, count):
            u, z = variates[:, j], instruments[:, j]
            link, leverage = u @ z, u * u / (u @ u)
            if basis.groups is None:
                terms = u * (z - u * link / (u @ u)) / (1 - leverage)  # HC3
            else:  # as if there were no link, which is safe with few groups
                terms = basis.groups.bincount(u * z)
            if link**2 > noise_edge(size - j, pairs.predictors - j, margin=2) * (terms @ terms):
                curve, spent = _curve(basis, variates[:, kept], u)
                if curve @ z < (share + spent / basis.freedom) * link:
                    kept.append(j)
        return kept

    def _linked(self, m: int, products: Floats, n: float) -> Ints:
        """Return the predictors of the channels that correlate with m, as many as n affords."""
        sizes = np.bincount(self._owner)
        statistic = np.bincount(self._owner, (products**2).sum(axis=0)) / self._cross.together[m]
        statistic[m] = 0
        p_values = chdtrc(len(products) * sizes, statistic)
        # Ties at zero would be broken by the channels' order, so the statistic breaks them.
        ranked = np.lexsort((-statistic, p_values))
        ranked = ranked[p_values[ranked] < _LINK_ALPHA / max(math.comb(len(sizes), 2), 1)]
        affordable = np.zeros(len(sizes), dtype=bool)
        affordable[ranked[np.cumsum(sizes[ranked]) - sizes[ranked] < min(n / 10, 100)]] = True
        return np.flatnonzero(affordable[self._owner])


def _curve(basis: CovariateBasis, earlier: Tensor, variate: Tensor) -> tuple[Tensor, int]:
    """Return the spline of the earlier variates that fits this one best, and its terms."""
    earlier, matrix = basis.unweigh(earlier), basis.matrix
    # The variates lack the covariates' part, which a bend multiplies with the rest.
    slanted = (earlier[:, :, None] * matrix[:, None]).flatten(1)
    terms = torch.cat([matrix[:, :1], slanted, bend_basis(earlier).flatten(1)], dim=1)
    terms = basis.weigh(terms)
    fitted: Tensor = terms @ (
        torch.linalg.pinv(terms.T @ terms, hermitian=True) @ (terms.T @ variate)
    )
    return fitted, terms.shape[1]
