"""Cheap tests for dependence that no linear model explains."""

import itertools
import math

import numpy as np
from scipy.special import chdtri

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.measurement.moments import EvidenceMoments, standardise
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores, dependence

#: A curve must explain this share of a residual's variance to matter.
LEAST_SHARE = 0.01
#: The chance of finding, in a whole study, a dependence that is not there.
_ALPHA = 3e-4


def trace_floor(moments: EvidenceMoments, marks: Bools, curved: Bools) -> Floats:
    """Return the deviance, (M, M), that an edge must save among channels connected to a curve.

    No model fits those exactly, and what it misses shows up as traces of dependence between them.
    So their edges must explain a share of the noise, however many subjects there are.
    """
    near = descendants(marks | marks.T | curved | curved.T)[curved.any(axis=1)].any(axis=0)
    sizes = np.where(near, moments.sizes, 0)
    return np.asarray(LEAST_SHARE * moments.n * np.minimum.outer(sizes, sizes))


def leftover_curvature(scores: Scores, pattern: Pattern) -> Floats:
    """Return, (2, M, M), the share of channel j's noise that channel i's square and cube explain.

    Shares that could be chance, or too small to matter, are zero; so are those of descendants.
    There is one matrix for each of two DAGs that direct the undirected edges differently.
    """
    owner, nodes = scores.moments.owner, len(pattern.marks)
    order = scores.moments.natural_order
    dags = np.array([pattern.dag(order), pattern.dag(order[::-1])])
    shares, least = _shares(
        scores.values, np.hstack([scores.noises(dag) for dag in dags]), 0.0, 1.0
    )
    result = np.zeros(dags.shape)
    for by_channel, dag, real in zip(
        result, dags, np.hsplit(shares * (shares > least), 2), strict=True
    ):
        allowed = ~(descendants(dag).T | np.eye(nodes, dtype=bool))
        np.maximum.at(by_channel, (owner[:, None], owner), real * allowed[np.ix_(owner, owner)])
    return result


def some_order_is_linear(scores: Scores) -> bool:
    """Tell whether a linear model leaves no such share over, in some causal order.

    Regressions against the causal order look curved when the noise is not Gaussian. So, as in
    DirectLiNGAM, take the channel that looks most like a source, regress it out, and repeat.
    """
    owner = scores.moments.owner
    taken = np.zeros(len(scores.moments.sizes), dtype=bool)
    limit = chdtri(5, _ALPHA / math.comb(len(owner), 2))
    # Absent scores of the channels taken count as average, or few subjects would be left.
    filled, absent = np.nan_to_num(scores.values), np.isnan(scores.values)
    while (~taken).sum() > 1:
        rest = np.flatnonzero(~taken[owner])
        weights = scores.residual_weights(np.flatnonzero(~taken), np.flatnonzero(taken))
        values = np.where(absent[:, rest], np.nan, filled @ weights)
        sd = np.nanstd(values, axis=0)
        signal = weights.T @ scores.covariance @ weights / sd / sd[:, None]
        reliability = signal.diagonal()
        slopes = signal / reliability[:, None]
        shares, least = _shares(values, values, slopes, reliability)
        shares[owner[rest, None] == owner[rest]] = 0
        worst = np.where(taken, np.inf, 0)
        np.maximum.at(worst, owner[rest], (shares / least).max(axis=1))
        for source in np.argsort(worst)[: int((worst <= 1).sum())]:
            mine = owner[rest] == source
            pairs = itertools.product(np.flatnonzero(mine), np.flatnonzero(~mine))
            if all(
                _independent(values[:, [i, j]] / sd[[i, j]], slopes[i, j], reliability[i], limit)
                for i, j in pairs
            ):
                taken[source] = True
                break
        else:
            return False
    return True


def _independent(pair: Floats, slope: float, reliability: float, limit: float) -> bool:
    """Tell whether a regression's residual passes the full test, which also sees a U's far side."""
    pair = pair[~np.isnan(pair).any(axis=1)]
    if len(pair) < limit:
        return True
    x, u = standardise(pair @ np.array([[1, -slope], [0, 1]]))[0].T
    statistic = dependence(x, u, min(reliability, 1), 0.03 * abs(slope))
    return statistic < max(limit, LEAST_SHARE * len(pair))


def _shares(
    causes: Floats, targets: Floats, slopes: Floats | float, reliability: Floats | float
) -> tuple[Floats, Floats]:
    """Return the share of `target j - slopes[i, j] cause i` that the cause's powers explain.

    All are standardised first. Also returns the least share that is real and material.
    """
    (x, n), (u, _) = standardise(causes), standardise(targets)
    x_seen, u_seen = (~np.isnan(causes)).astype(float), (~np.isnan(targets)).astype(float)
    counts = np.maximum(x_seen.T @ u_seen, 1)
    u_mean = x_seen.T @ u / counts
    residual = np.maximum(1 - 2 * slopes * (x.T @ u) / counts + slopes**2, 1e-12)
    share = np.zeros(counts.shape)
    square = x * x - x_seen
    for power in (square, x * (square - 2)):  # Hermite's, whose covariances are cumulants
        own = np.einsum("ij,ij->j", power, x) / n  # the cause's skewness or kurtosis
        cumulant = (power.T @ u - power.T @ u_seen * u_mean) / counts - slopes * own[:, None]
        # The slope is an estimate, and its error moves the cumulant along `own`.
        variance = np.einsum("ij,ij->j", power, power) / n
        variance = variance + own**2 * (1 / reliability - 2) / reliability
        share += cumulant**2 / residual / np.maximum(variance, 1e-6)[:, None]
    return share, np.maximum(LEAST_SHARE, 2 * math.log(1e4 * share.size) / counts)
