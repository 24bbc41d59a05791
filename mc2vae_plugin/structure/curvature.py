"""Cheap tests for dependence that no linear model explains."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.measurement.moments import standardise
from mc2vae_plugin.structure.cumulants import dependence
from mc2vae_plugin.structure.sample import Sample

#: A curve must explain this share of a residual's variance to matter.
_LEAST_SHARE = 0.01
#: A bent measurement cannot make a curve that explains this share, and more than the line does.
#: At 0.01, the ten real sets have twice the wrong arrows.
_U_SHARE = 0.05
#: The chance of finding, in a whole study, a dependence that is not there.
_ALPHA = 3e-4


class Curvature(NamedTuple):
    """What a linear DAG that fits leaves over. Matrices are (M, M), from cause to effect."""

    #: The arrows that are worth trying as curves.
    may_bend: Bools
    #: Those of them that turn back on themselves, so that no line shows their link.
    turning: Bools
    #: The share of each channel's noise that curves explain, or zeros if none is believed: (M,).
    roughness: Floats


def find_curvature(sample: Sample, pilot: Bools) -> Curvature:
    """Test each channel's noise in the `pilot` against the squares and cubes of the others.

    A bent measurement curves every relation of its channel. So unless both channels keep their
    shape, only a curve that turns back on itself can be put down to the mechanism.
    """
    owner, trusted = sample.moments.owner, np.outer(sample.keeps_shape, sample.keeps_shape)
    shares, least = _shares(sample.values, sample.noises(pilot), 0.0, 1.0)
    shares *= owner[:, None] != owner
    least *= sample.design_effects[np.ix_(owner, owner)]
    leftover, linear = np.zeros((2, *pilot.shape))
    np.maximum.at(leftover, (owner[:, None], owner), shares * (shares > least.clip(_LEAST_SHARE)))
    np.maximum.at(linear, (owner[:, None], owner), sample.moments.covariance**2)
    leftover[descendants(pilot).T] = 0
    turning = leftover > np.maximum(linear, _U_SHARE)
    if not leftover[trusted | turning].any() or some_order_is_linear(sample):
        return Curvature(turning & False, turning & False, np.zeros(len(pilot)))
    roughness = np.bincount(owner, (shares * (shares > least)).sum(axis=0)).astype(float)
    may_bend = (trusted | turning) & ~np.eye(len(pilot), dtype=bool)
    return Curvature(may_bend, turning & may_bend, roughness)


def some_order_is_linear(sample: Sample) -> bool:
    """Tell whether a linear model leaves no such share over, in some causal order.

    Regressions against the causal order look curved when the noise is not Gaussian. So, as in
    DirectLiNGAM, take the channel that looks most like a source, regress it out, and repeat.
    """
    owner, covariance = sample.moments.owner, sample.moments.plausible_covariance
    taken = np.zeros(len(sample.moments.sizes), dtype=bool)
    inflation = sample.design_effects.max()
    limit = max(
        inflation * chdtri(5, _ALPHA / math.comb(len(owner), 2)), _LEAST_SHARE * len(sample.values)
    )
    # Absent scores of the channels taken count as average, or few subjects would be left.
    filled, absent = np.nan_to_num(sample.values), np.isnan(sample.values)
    while (~taken).sum() > 1:
        rest = np.flatnonzero(~taken[owner])
        given, weights = np.flatnonzero(taken[owner]), np.eye(len(owner))[:, rest]
        weights[given] = -np.linalg.solve(covariance[given][:, given], covariance[given][:, rest])
        values = np.where(absent[:, rest], np.nan, filled @ weights)
        columns = np.where(absent & ~taken[owner], np.nan, filled).T.copy()
        sd = np.nanstd(values, axis=0)
        signal = weights.T @ covariance @ weights / sd / sd[:, None]
        reliability = signal.diagonal()
        slopes = signal / reliability[:, None]
        shares, least = _shares(values, values, slopes, reliability)
        shares[owner[rest, None] == owner[rest]] = 0
        worst = np.where(taken, np.inf, 0)
        np.maximum.at(
            worst, owner[rest], (shares / (inflation * least).clip(_LEAST_SHARE)).max(axis=1)
        )
        for source in np.argsort(worst)[: int((worst <= 1).sum())]:
            mine = owner[rest] == source
            known = (columns, sample.weights, covariance, sample.moments.error_sd)
            pairs = itertools.product(rest[mine].tolist(), rest[~mine].tolist())
            # The full test also sees the far side of a U.
            if all(dependence(*known, i, j, given) < limit for i, j in pairs):
                taken[source] = True
                break
        else:
            return False
    return True


def _shares(
    causes: Floats, targets: Floats, slopes: Floats | float, reliability: Floats | float
) -> tuple[Floats, Floats]:
    """Return the share of `target j - slopes[i, j] cause i` that the cause's powers explain.

    All are standardised first. Also returns the least share that is more than chance.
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
        # The powers of a binary cause are lines, so a part of their variance always stays.
        variance = np.einsum("ij,ij->j", power, power) / n
        variance = np.maximum(variance + own**2 * (1 / reliability - 2) / reliability, variance / 4)
        share += cumulant**2 / residual / np.maximum(variance, 1e-6)[:, None]
    return share, 2 * math.log(1e4 * share.size) / counts
