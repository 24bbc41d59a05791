"""Conditions on the working scale: a covariate absorbs their shifts, a rescaling their scales."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, polygamma

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.declarations import Declared
from mc2vae_plugin.data.grouping import Selection
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.reading.cells import Categories
from mc2vae_plugin.reading.table import Table

#: The spread of any other kind of column follows from its mean.
_CONTINUOUS = ("continuous", "ranked", "log")


def add_condition(block: Block, labels: Sequence[Hashable], design: RowDesign) -> None:
    """Extend the covariates to these `labels`. The last is the condition; other new ones, gaps."""
    new = list(labels[len(block.labels) :])
    cells = np.full((block.subjects, len(new)), np.nan)
    if design.condition is not None:
        cells[:, -1] = design.condition
    block.add(Table(cells), Selection("", np.arange(len(new)), new), None, Declared(), {})
    block.categories[len(labels) - 1] = Categories(design.conditions)


@dataclass(frozen=True)
class Rescaling:
    """Stretches each continuous column about its condition's mean, to the pooled spread."""

    #: By channel, (2, K, p): each condition's means, and its spreads over the pooled ones.
    by_channel: dict[str, Floats]

    @classmethod
    def fit(
        cls, scales: Mapping[str, ChannelScale], sample: Batch, covariates: Floats
    ) -> "Rescaling":
        """Learn the spreads that the other `covariates`, (n, q), leave within conditions."""
        condition, n = sample.design.condition, len(sample)
        member = csr_array(
            (np.ones(n), (condition, np.arange(n))), (len(sample.design.conditions), n)
        )

        def centred(x: Floats) -> tuple[Floats, Floats, Floats]:
            counts = member @ ~np.isnan(x)
            means = member @ np.nan_to_num(x) / np.maximum(counts, 1)
            return np.nan_to_num(x - means[condition]), means, counts

        known = centred(covariates)[0]
        inverse, found = np.linalg.pinv(known.T @ known, hermitian=True), {}
        for name, scale in scales.items():
            kinds = [scale.treatments.get(j, "continuous") for j in scale.sources.tolist()]
            if scale.columns.image_shape or not (chosen := np.isin(kinds, _CONTINUOUS)).any():
                continue
            x = sample.channels[name]
            rest, means, counts = centred(x)
            squares = np.where(np.isnan(x), 0, rest - known @ (inverse @ (known.T @ rest))) ** 2
            ratios = np.ones_like(means)
            ratios[:, chosen] = _ratios(
                *(a[:, chosen] for a in (member @ squares, member @ squares**2, counts))
            )
            found[name] = np.array([means, ratios])
        return cls(found)

    def applied(self, cohort: Cohort) -> Cohort:
        """Return the cohort with its columns rescaled."""
        sample = self._batch(cohort.sample)
        if len(sample) == len(cohort):
            return replace(cohort, sample=sample, batches=partial(iter, [sample]))
        return replace(cohort, sample=sample, batches=partial(self._stream, cohort.batches))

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

    def _stream(self, batches: Callable[[], Iterator[Batch]]) -> Iterator[Batch]:
        return map(self._batch, batches())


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
