"""The covariances between different channels' columns, from which sharing and leaks are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.measurement.channel_factors import ChannelFactors
from mc2vae_plugin.measurement.wide_factors import WideFit

#: The most columns whose Gram matrix is formed. Past it the widest channels give factor scores.
_MOST_COLUMNS = 3000
#: A bound on the Gram matrix's relative error, as it is summed in single precision.
ROUNDING = 1e-5


@dataclass(frozen=True)
class CrossMoments:
    """Each channel is read through its columns or, if they are too many, its factors' scores."""

    #: The P readings, weighed, with zeros where a channel is absent: (n, P).
    values: Tensor
    gram: Floats  # values' values: (P, P)
    #: The weight of the subjects who have both of two channels: (M, M).
    together: Floats
    parts: list[slice]
    #: Which channels are read through their columns: (M,).
    by_column: Bools

    @classmethod
    def of(cls, channels: Sequence[ChannelFactors], n: int) -> "CrossMoments":
        """Gather the channels of n subjects. Single precision is ample for tests."""
        widths = np.array([0 if c.covariance is None else len(c.covariance) for c in channels])
        order = np.sort(widths)
        by_column = (widths > 0) & (widths <= order[order.cumsum() <= _MOST_COLUMNS][-1])
        counts = np.where(by_column, widths, [channel.loadings.shape[1] for channel in channels])
        parts = [slice(*pair) for pair in pairwise(accumulate(counts.tolist(), initial=0))]
        values = channels[0].residual.new_zeros(n, parts[-1].stop)
        present = values.new_zeros(n, len(channels))
        for m, channel in enumerate(channels):
            basis, readings = channel.basis, _readings(channel, by_column[m])
            rows = slice(None) if basis.rows is None else basis.rows
            values[rows, parts[m]] = readings
            present[rows, m] = 1 if basis.root_weights is None else basis.root_weights[:, 0].float()
        return cls(values, _gram(values), np.maximum(_gram(present), 1), parts, by_column)

    def scorer(self, m: int, channel: ChannelFactors) -> Floats:
        """Return the weights of channel m's readings that score its factors without bias."""
        return channel.scorer if self.by_column[m] else np.eye(channel.loadings.shape[1])

    def whiten(self, m: int, weights: Floats) -> Floats:
        """Return weights of uncorrelated unit variates that span these ones in the same order."""
        own = self.gram[self.parts[m], self.parts[m]] / self.together[m, m]
        cov = weights.T @ own @ weights + ROUNDING * np.diag(own.diagonal() @ weights**2 + 1e-12)
        if len(cov) == 1:
            return np.asarray(weights / np.sqrt(cov))
        return np.asarray(weights @ np.linalg.inv(np.linalg.cholesky(cov)).T)


def _gram(values: Tensor) -> Floats:
    if not values.is_cpu:
        return (values.T @ values).double().cpu().numpy()
    array = values.numpy()  # NumPy sees the symmetry, and does half the work
    return np.asarray(array.T @ array, dtype=np.float64)


def _readings(channel: ChannelFactors, by_column: bool) -> Tensor:
    """Return readings that covary with other channels as the complete columns or factors would."""
    values = channel.residual
    if isinstance(fit := channel.fit, WideFit):
        return fit.scores.float()
    if channel.observed is not None:
        # Expectations in gaps shrink covariances by `filled / complete`; undo that.
        filled = _gram(values) / channel.basis.freedom
        assert channel.covariance is not None
        values = values @ values.new_tensor(
            np.linalg.lstsq(filled, channel.covariance, ROUNDING)[0]
        )
    return values if by_column else values @ values.new_tensor(channel.scorer)
