"""Whether a channel's scores keep the shape of its latent's distribution.

Skewed or curved scores point along causal arrows only if the latent is what is skewed or curved.
Bent columns, odd noise and selective gaps can all give a Gaussian latent the same look.
"""

import numpy as np
import torch
from scipy.special import chdtrc
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.measurement.moments import standardise
from mc2vae_plugin.model.linear_channel import LinearChannel

#: Noise may add this many standard errors to the scores' skewness or kurtosis.
_NOISE_ALLOWANCE = 1.5
#: More columns than this average their noise to a Gaussian.
_MANY_COLUMNS = 500
_MOST_ROWS = 10_000


def kept_shapes(cohort: Cohort, measurement: Measurement, straight: Bools, exact: Bools) -> Bools:
    """Return the channels that are linear and straight, with Gaussian error and harmless gaps."""
    model, sample, scores = measurement.model, measurement.sample, measurement.evidence.scores
    kept: Bools = straight & np.array([info.keeps_shape for info in cohort.channels])
    # Where every score is Gaussian the noise has passed nothing on, and needs no look.
    any_odd = chdtrc(2, _jarque_bera(measurement.evidence.residuals).max()) < 0.05 / scores.shape[1]
    rows = slice(None, None, -(-len(cohort.sample) // _MOST_ROWS))
    xs, c = as_tensors(cohort.sample.take(rows), model.covariate_mean.device)
    c = model.complete_covariates(c)
    for m in np.flatnonzero(kept):
        channel, first = model.channels[m], sample.blocks[m].start
        kept[m] = (
            isinstance(channel, LinearChannel)
            and not selectively_absent(scores, first)
            and not uneven_error(sample.precisions[m], ~np.isnan(scores[:, first]))
            and (exact[m] or not any_odd or not odd_noise(channel, xs[m], c))
        )
    return kept


def _jarque_bera(values: Floats) -> Floats:
    skew, kurtosis, counts = _skew_and_kurtosis(values)
    return np.asarray(counts * (skew**2 / 6 + kurtosis**2 / 24))


def _skew_and_kurtosis(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each column's skewness, excess kurtosis and number of values."""
    z, counts = standardise(values)
    squares = z * z
    skew = np.einsum("ij,ij->j", squares, z) / counts
    return skew, np.einsum("ij,ij->j", squares, squares) / counts - 3, counts


def selectively_absent(scores: Floats, latent: int) -> bool:
    """Tell whether lacking a score depends on other scores, which skews those who have it."""
    absent = np.isnan(scores[:, latent])
    if absent.mean() < 0.01:
        return False
    z, counts = standardise(scores)
    statistic = (absent @ z) ** 2 / (absent.var() * counts + 1e-300)
    return bool(chdtrc(1, statistic.max()) < 0.01 / len(counts))


def uneven_error(precision: Floats, present: Bools) -> bool:
    """Tell whether gaps leave some subjects so much noisier that the scores get heavy tails."""
    if len(precision) == 1:
        return False
    variance = 1 + np.linalg.inv(precision[present]).diagonal(axis1=1, axis2=2)
    kurtosis = 3 * (variance.var(axis=0) / variance.mean(axis=0) ** 2).max()
    return bool(len(variance) * kurtosis**2 / 24 > _NOISE_ALLOWANCE**2)


def odd_noise(channel: LinearChannel, x: Tensor, c: Tensor) -> bool:
    """Tell whether the noise and private factors pass skewness or kurtosis on to the scores."""
    if x.shape[1] > _MANY_COLUMNS:
        return False
    t = channel.encode(x, c).score
    private = channel.infer_private(x, t, c)
    private[x.isnan().all(dim=1)] = torch.nan
    leftovers = torch.cat([x - channel.decode(t, private, c), private], dim=1)
    skew, kurtosis, counts = _skew_and_kurtosis(leftovers.cpu().numpy())
    # What one standard deviation of each column's noise, then of each private factor, adds to t
    unit = torch.cat([channel.noise_variance().sqrt().diag(), channel.private_loadings.T])
    gain = channel.encode(unit + channel.offset, c.new_zeros(len(unit), c.shape[1])).score
    weights = (gain / (1 + gain.square().sum(dim=0)).sqrt()).cpu().numpy()
    skew, kurtosis = skew @ weights**3, kurtosis @ weights**4
    return bool(
        counts.max() * np.maximum(skew**2 / 6, kurtosis**2 / 24).max() > _NOISE_ALLOWANCE**2
    )
