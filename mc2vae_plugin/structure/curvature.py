"""Cheap tests for dependence that no linear model explains."""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.structure.cumulants import Scores, standardise

#: A curve must explain this share of a residual's variance to matter.
LEAST_SHARE = 0.01


def leftover_curvature(scores: Scores, dag: Bools) -> Floats:
    """Return, (M, M), the share of channel j's noise that channel i's square and cube explain.

    Shares that could be chance, or too small to matter, are zero; so are those of descendants.
    """
    owner = scores.moments.owner
    noises = [scores.residual_weights([m], np.flatnonzero(dag[:, m])) for m in range(len(dag))]
    shares, least = _shares(scores.values, scores.combine(np.hstack(noises)), 0.0, 1.0)
    by_channel = np.zeros(dag.shape)
    np.maximum.at(by_channel, (owner[:, None], owner), shares * (shares > least))
    return by_channel * ~(descendants(dag).T | np.eye(len(dag), dtype=bool))


def some_order_is_linear(scores: Scores) -> bool:
    """Tell whether a linear model leaves no such share over, in some causal order.

    Regressions against the causal order look curved when the noise is not Gaussian. So, as in
    DirectLiNGAM, take the channel that looks most like a source, regress it out, and repeat.
    """
    owner = scores.moments.owner
    taken = np.zeros(len(scores.moments.sizes), dtype=bool)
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
        shares = np.maximum(shares, _spread_shares(values, slopes))
        shares[owner[rest, None] == owner[rest]] = 0
        worst = np.where(taken, np.inf, 0)
        np.maximum.at(worst, owner[rest], (shares / least).max(axis=1))
        source = int(np.argmin(worst))
        if worst[source] > 1:
            return False
        taken[source] = True
    return True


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


def _spread_shares(values: Floats, slopes: Floats) -> Floats:
    """Return the share of column i that the square of `column j - slopes[i, j] column i` explains.

    This is how a U looks from its effect's side, where its mean is flat.
    """
    x, n = standardise(values)
    seen = (~np.isnan(values)).astype(float)
    counts, square = np.maximum(seen.T @ seen, 1), x * x - seen
    mixed = square.T @ x / counts  # [i, j]: E[x_i^2 x_j]
    cumulant = mixed.T - 2 * slopes * mixed + slopes**2 * mixed.diagonal()[:, None]
    residual = np.maximum(1 - 2 * slopes * (x.T @ x) / counts + slopes**2, 1e-12)
    variance = np.maximum(np.einsum("ij,ij->j", square, square) / n, 2)
    # Measurement error and the slope's own error make this statistic the noisier one.
    return np.asarray(cumulant**2 / residual**2 / variance / 2)
