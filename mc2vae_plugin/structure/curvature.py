"""A cheap test for dependence that no linear model explains."""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.structure.cumulants import Scores, standardise

import os

#: A curve must explain this share of a residual's variance to matter.
_LEAST_SHARE = float(os.environ.get("SHARE", 0.01))


def leftover_curvature(scores: Scores, dag: Bools) -> Floats:
    """Return, (M, M), the share of channel j's noise that a square or cube of channel i explains.

    Shares that could be chance, or too small to matter, are zero; so are those of descendants.
    """
    owner = scores.moments.owner
    noises = np.hstack(
        [
            scores.residual_weights(np.flatnonzero(owner == m), scores.latents_of(dag[:, m]))
            for m in range(len(dag))
        ]
    )
    residuals = scores.combine(noises)
    shares = _shares(_Powers(scores.values), residuals, np.zeros(noises.shape), 1.0)
    by_channel = np.zeros(dag.shape)
    np.maximum.at(by_channel, (owner[:, None], owner), shares)
    return by_channel * ~(descendants(dag).T | np.eye(len(dag), dtype=bool))


def some_order_is_linear(scores: Scores) -> bool:
    """Tell whether a linear model in any causal order explains the cumulants.

    Regressions against the causal order look curved when the noise is not Gaussian. So, as in
    DirectLiNGAM, take the channel that looks most like a source, regress it out, and repeat.
    """
    owner = scores.moments.owner
    taken = np.zeros(len(scores.moments.sizes), dtype=bool)
    while (~taken).sum() > 1:
        rest = scores.latents_of(~taken)
        weights = scores.residual_weights(rest, scores.latents_of(taken))
        # Absent scores of the channels taken count as average, or few subjects would be left.
        values = np.nan_to_num(scores.values) @ weights
        values[np.isnan(scores.values[:, rest])] = np.nan
        signal = weights.T @ scores.covariance @ weights
        sd = np.nanstd(values, axis=0)
        slopes = signal / signal.diagonal()[:, None] * sd[:, None] / sd
        shares = _shares(_Powers(values), values, slopes, signal.diagonal() / sd**2, raw=True)
        shares[owner[rest, None] == owner[rest]] = 0
        worst = np.zeros(len(taken))
        np.maximum.at(worst, owner[rest], shares.max(axis=1))
        source = int(np.argmin(np.where(taken, np.inf, worst)))
        if worst[source] > 1:
            return False
        taken[source] = True
    return True


class _Powers:
    """Each column's square and cube, as the features whose covariances are cumulants."""

    def __init__(self, values: Floats) -> None:
        self.seen = (~np.isnan(values)).astype(float)
        self.z, self.counts = standardise(values)
        square = self.z * self.z - self.seen
        self.features = (square, self.z * (square - 2))


def _shares(
    powers: _Powers, targets: Floats, slopes: Floats, reliability: Floats | float, raw: bool = False
) -> Floats:
    """Return the share of `target j - slopes[i, j] x_i` that x_i's powers explain, (D, D)."""
    u, _ = standardise(targets)
    seen = ~np.isnan(targets)
    counts = np.maximum(powers.seen.T @ seen, 1)
    correlation = powers.z.T @ u / counts
    residual = np.maximum(1 - 2 * slopes * correlation + slopes**2, 1e-12)
    share = np.zeros(counts.shape)
    for feature in powers.features:
        mean = feature.T @ seen / counts
        own = np.einsum("ij,ij->j", feature, powers.z) / powers.counts  # skewness or kurtosis
        cumulant = (feature.T @ u - mean * (powers.seen.T @ u)) / counts - slopes * own[:, None]
        # The slope is an estimate, and its error moves the cumulant along `own`.
        variance = np.einsum("ij,ij->j", feature, feature) / powers.counts
        variance = variance + own**2 * (1 / reliability - 2) / reliability
        share += cumulant**2 / residual / np.maximum(variance, 1e-12)[:, None]
    least = np.maximum(_LEAST_SHARE, 2 * math.log(1e4 * share.size) / counts)
    return np.asarray(share / least if raw else share * (share > least))
