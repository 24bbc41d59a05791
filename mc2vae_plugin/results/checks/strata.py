"""Regressions among latents within each condition, allowing for error, weights and groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mc2vae_plugin.arrays import Bools, Floats, Ints, group_sums
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.measurement.residuals import unique_noise
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.scores import latent_scores

#: An estimate needs this many more independent units than it has parameters.
_SPARE = 8


class Local(NamedTuple):
    """An estimate in each of K conditions, (K, p), with its variance; NaN if rows are too few."""

    value: Floats
    variance: Floats


@dataclass(frozen=True)
class Strata:
    """Scores on each condition's own scale, less the effects of the other covariates."""

    scores: Floats  # (n, D), NaN where a channel is absent
    errors: Floats  # (n, D): their errors' variances
    weights: Floats
    condition: Ints
    group: Ints
    count: int
    #: The variance of each latent's log scale, where its columns' spreads disagree: (K, D).
    scale_doubt: Floats

    @classmethod
    def of(cls, model: MultiChannelVAE, schema: Schema, sample: Batch, odd: Bools) -> "Strata":
        """Encode the sample as it was before its conditions were rescaled."""
        design, n = sample.design, len(sample)
        assert design.condition is not None
        doubt = np.zeros((len(design.conditions), sum(model.layer.sizes)))
        if rescaling := schema.rescaling:
            for name, block in zip(sample.channels, model.layer.blocks(), strict=True):
                if name in rescaling.by_channel:
                    logs = np.log(rescaling.by_channel[name][1])
                    doubt[:, block] = logs.var(axis=1, keepdims=True) / max(logs.shape[1] - 1, 1)
            given = sample.channels.items()
            channels = {name: rescaling.stretch(name, z, design.condition, 1) for name, z in given}
            sample = replace(sample, channels=channels)
        scores, errors, c = latent_scores(model, sample)
        weights = ~odd * (1.0 if design.weight is None else design.weight)
        group = np.arange(n) if design.group is None else design.group
        strata = cls(scores, errors, weights, design.condition, group, len(doubt), doubt)
        for block, noise in zip(model.layer.blocks(), unique_noise(model, sample), strict=True):
            power = np.nansum(noise**2, axis=1) / (~np.isnan(noise)).sum(axis=1).clip(1)
            present = strata.given(~np.isnan(scores[:, block.start]))
            if (
                pooled := np.average(power, weights=present.weights)
            ) > 1e-6:  # a site may be noisier
                errors[:, block] *= present.means(power[:, None])[design.condition] / pooled
        c = c - strata.means(c)[design.condition]
        c = c[:, np.abs(c).max(axis=0, initial=0) > 1e-6]  # the conditions' own indicators go
        for j, score in enumerate(scores.T if c.size else ()):
            present = strata.given(~np.isnan(score))
            x = (c - present.means(c)[design.condition]) * present.weights[:, None]
            scores[:, j] -= c @ np.linalg.lstsq(x.T @ c, x.T @ np.nan_to_num(score), 1e-9)[0]
        return strata

    def given(self, rows: Bools) -> "Strata":
        """Return the strata in which only these rows count."""
        return replace(self, weights=self.weights * rows)

    def sums(self, values: Floats) -> Floats:
        """Return each condition's weighted sum of (n, k) values."""
        return group_sums(np.nan_to_num(values) * self.weights[:, None], self.condition, self.count)

    def means(self, values: Floats) -> Floats:
        """Return each condition's weighted mean of (n, k) values."""
        return np.asarray(self.sums(values) / self.sums(np.ones((len(values), 1))).clip(1e-12))

    def mean(self, values: Floats) -> Local:
        """Return `means` with their sampling variances."""
        means, totals = self.means(values), self.sums(np.ones((len(values), 1))).clip(1e-12)
        return self._local(means, (values - means[self.condition]) / totals[self.condition], 1)

    def slopes(self, y: Floats, x: Floats, errors: Floats) -> tuple[Local, Local]:
        """Regress y, (n,), on x, (n, p), whose `errors` have these variances, in each condition.

        The second answer is one step from the pooled slopes, with the variances that hold if the
        conditions agree. A test on it keeps its level in small conditions.
        """
        p, at = x.shape[1], self.condition
        y, x, errors = np.nan_to_num(y), np.nan_to_num(x), np.nan_to_num(errors)
        y, x = y - self.means(y[:, None])[at, 0], x - self.means(x)[at]
        observed = np.stack([self.sums(x * column[:, None]) for column in x.T], axis=1)
        grams, cross = observed - self.sums(errors)[:, None] * np.eye(p), self.sums(x * y[:, None])
        # Without signal left once the error is taken out, as in an arm that fixes x, none is given.
        sound = np.linalg.eigvalsh(grams - observed / 10)[:, 0] > 1e-9
        inverse = np.linalg.pinv(grams, hermitian=True)
        own = np.where(sound[:, None], (inverse @ cross[:, :, None])[..., 0], np.nan)
        pooled = np.linalg.lstsq(grams.sum(axis=0), cross.sum(axis=0))[0]
        answers = []
        for b in (own[at], pooled):
            equations = x * (y - (x * b).sum(axis=1))[:, None] + errors * b
            influence = np.einsum("nij,nj->ni", inverse[at], equations)
            answers.append(self._local(own, influence, p + 1))
        return answers[0], answers[1]

    @cached_property
    def _cells(self) -> tuple[csr_array, Ints]:
        """Weighted sums over each cell of one group and condition, and the cells' conditions."""
        keys, cell = np.unique(self.group * self.count + self.condition, return_inverse=True)
        return csr_array((self.weights, (cell, np.arange(len(cell))))), keys % self.count

    def _local(self, value: Floats, influence: Floats, spent: int) -> Local:
        add, condition = self._cells
        squares = group_sums((add @ np.nan_to_num(influence)) ** 2, condition, self.count)
        units = np.bincount(condition, add.sum(axis=1) > 0, self.count)[:, None]
        usable = (units >= spent + _SPARE) & ~np.isnan(value) & (squares > 1e-20)
        variance = squares * units / np.maximum(units - spent, 1)
        return Local(np.where(usable, value, np.nan), np.where(usable, variance, np.nan))
