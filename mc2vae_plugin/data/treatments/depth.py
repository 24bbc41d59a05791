"""Tell whether a narrow panel of counts has a depth, as opposed to a latent that raises them all.

Removing a depth that is not there would remove the latent. So the panel must show two factors or
more, and some mixture of them must multiply every column's rate alike.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.treatments.profile import profile_columns

#: How far above the largest eigenvalue of pure noise a factor must stand.
_MARGIN = 1.25
#: The depth's loadings may miss 1 by this many standard errors, or by this share.
_ERRORS, _UNEVEN = 1.9, 0.06
#: Fewer columns cannot show two factors, and a channel of more need not.
_NARROWEST, WIDE = 5, 30


def has_depth(x: Floats, columns: Bools) -> bool:
    """Say whether the flagged columns of counts are to be freed of a depth."""
    if not _NARROWEST <= columns.sum() < WIDE:
        return bool(columns.sum() >= WIDE)
    x = x[:, columns]
    logs = profile_columns(np.log1p(x))
    z, p = logs.z, x.shape[1]
    n = int((~np.isnan(x)).any(axis=1).sum())
    correlation = z.T @ z / n + 1e-6 * np.eye(p)
    # Each column's residual on the others stands in for its noise.
    noise = np.linalg.inv(correlation).diagonal() ** -0.5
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
