"""Tell whether a narrow panel of counts has a depth, as opposed to a latent that raises them all.

Removing a depth that is not there would remove the latent. So the panel must show two factors or
more, and some mixture of them must multiply every column's rate alike.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.treatments.profile import ColumnStats, profile_columns

#: How far above the largest eigenvalue of pure noise a factor must stand.
_MARGIN = 1.25
#: The depth's loadings may miss 1 by this many standard errors, or by this share.
_ERRORS, _UNEVEN = 1.9, 0.06
#: Fewer columns cannot show two factors, and a channel of more need not.
_NARROWEST, WIDE = 5, 30
_MOST_TESTED = 100


def has_depth(x: Floats, columns: Bools) -> bool:
    """Say whether the flagged columns of counts are to be freed of a depth."""
    if not _NARROWEST <= columns.sum() < WIDE:
        return bool(columns.sum() >= WIDE)
    return _shows_depth(x[:, columns])


def find_estimated_counts(
    x: Floats, profile: ColumnStats, skewness: Floats, eligible: Bools
) -> Bools:
    """Flag a wide channel of counts with fractions, as from RSEM or Salmon; else nothing."""
    columns = eligible & profile.varies
    like_counts = (
        columns.sum() >= WIDE
        and profile.low[columns].min() >= 0
        and np.mean(profile.high[columns] % 1 > 0) > 0.1
        and np.mean(profile.low[columns] == 0) > 0.1
        and np.mean(skewness[columns] > 0.5) > 0.8
        and np.mean((profile.spread**2 > profile.centre)[columns]) > 0.9
    )
    width = min(columns.sum(), _MOST_TESTED, len(x) // 4)
    abundant = np.argsort(np.where(columns, profile.centre, -np.inf))[-width:]
    return columns & bool(like_counts and _shows_depth(x[:, abundant]))


def _shows_depth(x: Floats) -> bool:
    logs = profile_columns(np.log1p(x))
    z, p = logs.z, x.shape[1]
    n = int((~np.isnan(x)).any(axis=1).sum())
    if n < 2 * p:
        return False
    correlation = z.T @ z / n + 1e-6 * np.eye(p)
    # Each column's residual on the others stands in for its noise.
    noise = (np.linalg.inv(correlation).diagonal() * (1 - p / n)) ** -0.5
    values, vectors = np.linalg.eigh(correlation / np.outer(noise, noise))
    clear = values > _MARGIN * (1 + np.sqrt(p / n)) ** 2
    values, factors = values[clear], vectors[:, clear]
    if not 2 <= len(values) <= p / 2:
        return False
    # For a Poisson count, d E[log(1 + x)] / d log(rate) = E[x log(1 + 1 / x)].
    slope = np.nanmean(x * np.log1p(1 / np.maximum(x, 1)), axis=0)
    depth = slope / (logs.spread * noise)
    mixture = factors.T @ depth
    missed = np.linalg.norm(depth - factors @ mixture)
    # An eigenvector strays into each of the noise's directions with variance v / (n (v - 1)^2).
    error = np.sqrt((p - len(values)) / n * np.sum(mixture**2 * values / (values - 1) ** 2))
    return bool(missed < max(_ERRORS * error, _UNEVEN * np.linalg.norm(depth)))
