"""Whether a channel's scores keep the shape of its latent's distribution.

Skewed or curved scores point along causal arrows only if the latent is what is skewed or curved.
Bent columns, odd noise and selective gaps can all give a Gaussian latent the same look.
"""

import numpy as np
import torch
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.fitting.evidence import as_tensors
from mc2vae_plugin.fitting.measure import Measurement
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.structure.cumulants import standardise

_ALPHA = 1e-4
#: Bends that can make up less than this share of the scores' variance are harmless.
_LEAST_BEND = 0.001
#: Noise may add this many standard errors to the scores' skewness or kurtosis.
_NOISE_ALLOWANCE = 1.5
_MOST_ROWS = 10_000


@torch.no_grad()
def keeps_shape(cohort: Cohort, measurement: Measurement, m: int) -> bool:
    """Tell whether channel m is linear in its latents, with Gaussian error and harmless gaps."""
    channel = measurement.model.channels[m]
    if not cohort.channels[m].keeps_shape or not isinstance(channel, LinearChannel):
        return False
    if _selectively_absent(measurement, m):
        return False
    if cohort.names[m] in measurement.exact:
        return True
    rows = slice(None, None, -(-len(cohort.sample) // _MOST_ROWS))
    xs, c = as_tensors(cohort.sample.take(rows), channel.offset.device)
    present = ~xs[m].isnan().all(dim=1)
    x, c = xs[m][present], measurement.model.complete_covariates(c)[present]
    t, precision = channel.encode(x, c)
    error = float(torch.linalg.pinv(precision.mean(dim=0)).trace())
    private = channel.infer_private(x, t, c)
    leftovers = torch.cat([x - channel.decode(t, private, c), private], dim=1).cpu().numpy()
    z, counts = standardise(leftovers)
    return not _bends(t.cpu().numpy(), z, error) and not _odd_noise(channel, z, counts)


def _selectively_absent(measurement: Measurement, m: int) -> bool:
    """Tell whether lacking the channel depends on other scores, which skews those who have it."""
    scores = measurement.scores
    absent = np.isnan(scores[:, measurement.model.layer.blocks()[m].start])
    if absent.mean() < 0.01:
        return False
    z, counts = standardise(scores)
    statistic = (absent @ z) ** 2 / (absent.var() * counts)
    return bool(chdtrc(1, statistic.max()) < 0.01 / len(counts))


def _bends(t: Floats, leftovers: Floats, error: float) -> bool:
    """Tell whether what the latents leave of the columns follows their squares or cubes."""
    n, d = t.shape
    basis = np.linalg.qr(np.hstack([np.ones((n, 1)), t, t**2, t**3]))[0][:, 1 + d :]
    statistic, freedom = ((basis.T @ leftovers) ** 2).sum(), 2 * d * leftovers.shape[1]
    material = (statistic - freedom) / n * error > _LEAST_BEND
    return bool(material and chdtrc(freedom, statistic) < _ALPHA)


def _odd_noise(channel: LinearChannel, leftovers: Floats, counts: Floats) -> bool:
    """Tell whether the noise and private factors pass skewness or kurtosis on to the scores."""
    sd = channel.noise_variance().sqrt()
    # What one standard deviation of each column's noise, then of each private factor, adds to t
    unit = torch.cat([torch.diag(sd), channel.private_loadings.T]) if len(sd) <= 500 else None
    if unit is None:
        return False  # so many columns average their noise to a Gaussian
    none = unit.new_zeros(len(unit), len(channel.covariate_loadings))
    gain = channel.encode(unit + channel.offset, none).score.cpu().numpy()
    gain = gain / np.sqrt(1 + (gain**2).sum(axis=0))
    squares, n = leftovers**2, len(leftovers)
    skew = (squares * leftovers).sum(axis=0) / counts @ gain**3
    kurtosis = ((squares**2).sum(axis=0) / counts - 3) @ gain**4
    return bool((n * np.maximum(skew**2 / 6, kurtosis**2 / 24)).max() > _NOISE_ALLOWANCE**2)
