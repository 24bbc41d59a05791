"""Bring each continuous column to one spread within conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, polygamma

from mc2vae_plugin.arrays import Floats, Ints, group_sums
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.scale import ChannelScale

#: The spread of any other kind of column follows from its mean.
_CONTINUOUS = ("continuous", "ranked", "log")


@dataclass(frozen=True)
class Rescaling:
    """Stretches each continuous column about its condition's mean, to the pooled spread."""

    #: By channel, (2, K, p): each condition's means, and its spreads over the pooled ones.
    by_channel: dict[str, Floats]

    @classmethod
    def fit(cls, scales: Mapping[str, ChannelScale], sample: Batch, q: int) -> "Rescaling":
        """Learn the spreads that the first `q` covariates leave within conditions."""
        design = sample.design
        known = np.nan_to_num(design.centred(sample.covariates[:, :q]))
        inverse, found = np.linalg.pinv(known.T @ known, hermitian=True), {}
        for name, scale in scales.items():
            kinds = [scale.treatments.get(j, "continuous") for j in scale.sources.tolist()]
            if scale.columns.image_shape or not (chosen := np.isin(kinds, _CONTINUOUS)).any():
                continue
            x, at = sample.channels[name], design.condition_codes
            means, seen = design.means(x), ~np.isnan(x)
            rest = np.where(seen, x - means[at], 0)
            squares = (seen * (rest - known @ (inverse @ (known.T @ rest)))) ** 2
            sums = (group_sums(a, at, len(means))[:, chosen] for a in (squares, squares**2, seen))
            ratios = np.ones_like(means)
            ratios[:, chosen] = _ratios(*sums)
            found[name] = np.array([means, ratios])
        return cls(found)

    def applied(self, cohort: Cohort) -> Cohort:
        """Return the cohort with its columns rescaled."""
        return cohort.mapped(self._batch)

    def stretch(self, name: str, z: Floats, condition: Ints | None, power: int) -> Floats:
        """Rescale a channel's working values with a `power` of -1, or undo that with 1."""
        if condition is None or name not in self.by_channel:
            return z
        means, ratios = self.by_channel[name]
        factors = ratios**power
        return np.asarray(z * factors[condition] + (means * (1 - factors))[condition])

    def _batch(self, batch: Batch) -> Batch:
        condition, given = batch.design.condition, batch.channels.items()
        return replace(batch, channels={n: self.stretch(n, z, condition, -1) for n, z in given})


def _ratios(squares: Floats, fourths: Floats, counts: Floats) -> Floats:
    """Return spreads over the pooled ones, (K, p), from sums of the residuals' powers.

    Log variances are shrunk by empirical Bayes: each errs as a log chi-square does, and by more
    with heavy tails. What they vary by beyond that, over the whole channel, is real.
    """
    freedom = np.maximum(counts - 1, 0) * (squares > 1e-12)
    told, variances = freedom > 0, np.maximum(squares, 1e-12) / np.maximum(freedom, 1)
    total = np.maximum(freedom.sum(axis=0), 1)
    kurtosis = (told * fourths / variances**2).sum(axis=0) / total
    half = np.maximum(freedom, 1) / 2
    logs = np.log(variances * half) - digamma(half)
    logs -= (freedom * logs).sum(axis=0) / total
    precision = told / (polygamma(1, half) + np.maximum(kurtosis - 3, 0) / (2 * half))
    chance = np.maximum(told.sum(axis=0) - 1, 0).sum()
    reach = (precision * (1 - freedom / total)).sum()
    between = max((precision * logs**2).sum() - chance, 0) / max(reach, 1)
    return np.asarray(np.exp(logs / 2 * between * precision / (between * precision + 1)))
