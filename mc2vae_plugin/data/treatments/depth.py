"""Tell whether a channel holds counts with a depth, which multiplies all of a subject's columns.

Removing a depth that is not there would remove the latent. So the columns must have the skew and
the noise of counting, and a narrow panel must show a factor beside its depth.
"""

from functools import partial

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.treatments.statistics import ColumnStats, leading_components

#: Fewer columns cannot show a depth and a factor, and a panel of more is a sequencing run.
_NARROWEST, WIDE = 5, 30
#: Noise as a multiple of Poisson noise. No count has less than the first. The least noisy column
#: of a sequencing run is below the second, and rounded intensities are above the third.
_LEAST_NOISE, _COUNTED, _MEASURED = 0.7, 50, 1000
#: Logarithms of counts are only roughly normal, so more rows than this would find false factors.
_TRUSTED_ROWS = 500
#: A difference in BIC that makes one model 150 times as likely as another.
_DECISIVE = 10


def look_like_counts(stats: ColumnStats, eligible: Bools) -> Bools:
    """Flag the columns of a channel that has the spread and skew of counts; else none."""
    columns = eligible & stats.varies & (stats.high > 0)
    # Negative values may yet be missing codes, so those columns have no say.
    clean = columns & (stats.low >= 0)
    if columns.sum() < _NARROWEST or np.sum(stats.low[clean] % 1 == 0) < 2:
        return np.zeros_like(eligible)
    mean, spread, high = stats.centre[clean], stats.spread[clean], stats.high[clean]
    # Items, genotypes and pixels share a top value.
    capped = np.unique(high, return_counts=True)[1].max() > 0.5 * len(high)
    # A count's skewness is at least its coefficient of variation; a rounded normal has none.
    skewed = np.median(stats.skewness[clean] * mean / spread) > 0.6
    # High counts at evenly spread depths have little skew, but a spread in step with their mean.
    with np.errstate(invalid="ignore", divide="ignore"):
        in_step = np.corrcoef(np.log(mean), np.log(spread))[0, 1] > 0.95
    if capped or not (skewed or (in_step and np.median(spread / mean) > 0.27)):
        return np.zeros_like(eligible)
    whole = columns & ~(stats.x > np.floor(stats.x)).any(axis=0)
    if whole.sum() >= 0.9 * columns.sum():
        return np.asarray(whole)
    # Estimated counts, as from RSEM or Salmon, have fractions and exact zeros.
    estimated = columns.sum() >= WIDE and np.mean(stats.low[columns] == 0) > 0.1
    return np.asarray(columns & (estimated and stats.low[columns].min() >= 0))


def has_depth(stats: ColumnStats, columns: Bools) -> bool | None:
    """Say whether the flagged columns are to be freed of a depth, or None if that is in doubt."""
    if columns.sum() < _NARROWEST:
        return False
    order = np.flatnonzero(columns)[np.argsort(stats.centre[columns])]
    wide = len(order) >= WIDE
    width = min(len(order), WIDE, len(stats.x) // 4)
    x = stats.x[:, order[np.linspace(0, len(order) - 1, width).astype(int)]]
    logs = ColumnStats(np.log1p(x))
    correlation = logs.z.T @ logs.z / len(x) + 1e-6 * np.eye(width)
    # Each column's residual on the others, against the variance of log(1 + x) for a Poisson x.
    residual = logs.spread**2 / np.linalg.inv(correlation).diagonal() / (1 - width / len(x))
    noise = residual / np.nanmean(x / (1 + x) ** 2, axis=0)
    least = np.quantile(noise, 0.1 if wide else 0.25)
    if not _LEAST_NOISE < least < (_MEASURED if wide else _COUNTED):
        return False
    # A few whole-number assays of like size can mimic the rest, but they have no tiny values.
    means = stats.centre[columns]
    counted = least < _COUNTED and (wide or np.nanmin(x) <= 1 or means.max() > 10 * means.min())
    # For a Poisson count, d E[log(1 + x)] / d log(rate) = E[x log(1 + 1 / x)].
    depth = (np.nanmean(x * np.log1p(1 / np.maximum(x, 1)), axis=0) / logs.spread)[:, None]
    fit = partial(_bic, correlation, min(len(x), _TRUSTED_ROWS))
    if wide and counted and not (x > np.floor(x)).any():
        # A sequencing run has a depth, unless its only factor clearly raises columns unevenly.
        several = leading_components(logs.z, 4).shape[1] > 1
        return several or fit(depth, 0) < fit(depth[:, :0], 1)
    factors = range(1, min(4, width // 2) + 1)
    with_depth = min((fit(depth, k - 1) for k in factors[1:]), default=np.inf)
    # A lone factor that raises all columns alike may as well be the latent.
    rivals = [*((depth[:, :0], k) for k in reversed(factors)), (depth, 0)]
    if any(with_depth + _DECISIVE > fit(*rival) for rival in rivals):
        return False
    return True if counted else None


def _bic(correlation: Floats, n: int, fixed: Floats, k: int) -> float:
    """Return the BIC of k free factors, plus one along `fixed` if it has a column.

    The free loadings, in closed form, and the variances, by a fixed point, are fitted by turns.
    """
    p, d = fixed.shape
    noise, variance = 1 / np.linalg.inv(correlation).diagonal(), 0.1 / np.mean(fixed**2 if d else 1)
    for _ in range(40):
        # The inverse square root of diag(noise) + variance * fixed @ fixed.T
        u = fixed * np.sqrt(variance / noise)[:, None]
        length = np.sqrt(1 + np.vdot(u, u))
        whiten = (np.eye(p) - u @ u.T / (length * (length + 1))) / np.sqrt(noise)
        values, vectors = np.linalg.eigh(whiten @ correlation @ whiten.T)
        values[: p - k] = 1
        whiten = (vectors / np.sqrt(np.maximum(values, 1))).T @ whiten
        precision = whiten.T @ whiten
        seen = precision @ correlation @ precision
        # At the optimum, each variance's two terms of the gradient are equal.
        change = seen.diagonal() / precision.diagonal()
        growth = np.vdot(fixed, seen @ fixed) / np.vdot(fixed, precision @ fixed) if d else 1
        noise, variance = np.maximum(noise * change, 1e-6), variance * growth
        # The step would lower the deviance by about this, and later ones by less.
        if n * (np.sum((change - 1) ** 2) + (growth - 1) ** 2) < 1e-3:
            break
    deviance = np.sum(precision * correlation) - np.linalg.slogdet(precision)[1]
    return float(n * deviance + np.log(n) * (k * p - k * (k - 1) / 2 + d))
