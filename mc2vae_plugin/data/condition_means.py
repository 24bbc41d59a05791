"""Adjust for the conditions' means at a cost that does not grow with their number.

An indicator for each of K conditions would cost n K^2. Regressing on the conditions' means of the
variables leaves the same residuals (Mundlak 1978). So the means of each channel's main components
become covariates, through which the latents keep their shifts, and the rest is subtracted.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.treatments.statistics import COMPONENTS, ColumnStats, leading_components

#: So few conditions get plain indicators, which at most double the time of a fit.
_FEW = 30


@dataclass(frozen=True)
class ConditionMeans:
    """What stands in for the conditions' indicators."""

    #: The covariates that a condition's rows get, uncorrelated and of unit variance: (K, r).
    contrasts: Floats
    #: By channel, the means that the contrasts do not carry: (K, p).
    rest: dict[str, Floats]

    @classmethod
    def fit(cls, scales: Mapping[str, ChannelScale], sample: Batch) -> "ConditionMeans":
        """Learn the means from a sample of rows."""
        design, count, rest = sample.design, len(sample.design.conditions), {}
        carried: Floats = np.eye(count)
        if count > _FEW:
            means, within = [design.means(sample.covariates)], [design.centred(sample.covariates)]
            for name, x in sample.channels.items():
                own, z = design.means(x), design.centred(x)
                # A narrow channel is carried whole, and so are indicators, which must stay so.
                if x.shape[1] > COMPONENTS and (scales[name].levels < 0).any():
                    absent, z = np.isnan(z).all(axis=1, keepdims=True), np.nan_to_num(z)
                    axes = np.linalg.qr(z.T @ leading_components(ColumnStats(z).z, COMPONENTS)).Q
                    rest[name] = own - own @ axes @ axes.T
                    own, z = own @ axes, np.where(absent, np.nan, z @ axes)
                means.append(own)
                within.append(z)
            carried = np.hstack(means) + _correction(np.hstack(within), design)
        shares = np.bincount(design.condition_codes, minlength=count) / len(sample)
        carried = carried - shares @ carried
        variances, axes = np.linalg.eigh(carried.T * shares @ carried)
        kept = variances > 1e-12
        return cls(carried @ axes[:, kept] / np.sqrt(variances[kept]), rest)

    def applied(self, cohort: Cohort) -> Cohort:
        """Return the cohort with the contrasts as its last covariates, and without the `rest`."""
        count, r = self.contrasts.shape
        labels = (*cohort.covariates, *(f"(conditions {j + 1})" for j in range(r)))
        share = (count - 1 - r) / max(len(cohort), count)

        def adjusted(batch: Batch) -> Batch:
            at, design = batch.design.condition, replace(batch.design, absorbed=share)
            known = np.full((len(batch), r), np.nan) if at is None else self.contrasts[at]
            channels = {name: self.shift(name, z, design, -1) for name, z in batch.channels.items()}
            return Batch(channels, np.hstack([batch.covariates, known]), design)

        design = replace(cohort.design, absorbed=share)
        return replace(cohort.mapped(adjusted), covariates=labels, design=design)

    def shift(self, name: str, z: Floats, design: RowDesign, sign: int) -> Floats:
        """Take the `rest` from a channel's working values with a `sign` of -1, or return it."""
        if design.condition is None or name not in self.rest:
            return z
        return np.asarray(z + (sign * self.rest[name])[design.condition])


def _correction(z: Floats, design: RowDesign) -> Floats:
    """Return how far each condition's means move if the gaps in centred `z`, (n, R), are filled.

    Means over different subjects would act as measurement error, which makes false edges. So
    would one subject's slip, spread over a small condition, and it counts as a gap. This
    minimises `sum_i (z_i - m_k)' P (z_i - m_k)` over gaps and means m, a column at a time.
    """
    gaps, z = np.isnan(z), np.asfortranarray(np.nan_to_num(z))
    seen, moved = 1.0 - gaps, np.zeros((len(design.conditions), z.shape[1]))
    variances, axes = np.linalg.eigh(z.T @ z / (seen.T @ seen).clip(1))
    precision = axes / variances.clip(variances[-1] / 100 + 1e-12) @ axes.T
    # A slip is further from what the subject's other values predict than any of n normal draws.
    far = (z @ precision) ** 2 / precision.diagonal()
    gaps |= (far > 2 * np.log(len(z))) & (far == far.max(axis=1, keepdims=True))
    for _ in range(10):
        for j in np.flatnonzero(gaps.any(axis=0)):
            error = z @ precision[j] / precision[j, j]  # of the prediction from the other columns
            step = design.means(np.where(gaps[:, j], np.nan, error)[:, None])[:, 0]
            z[:, j] -= np.where(gaps[:, j], error, step[design.condition_codes])
            moved[:, j] += step
    return moved
