"""The subjects' evidence as the score reads it, and how its moments vary between samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Bools, Floats, Ints, group_sums
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import EvidenceMoments, positive_definite
from mc2vae_plugin.structure.clustering import design_effects
from mc2vae_plugin.structure.parameters import residual_weights


class Experiment(NamedTuple):
    """K conditions with known targets."""

    condition: Ints  # (n,)
    targets: Bools  # (K, M)
    #: What each condition adds to the scores: (K, D).
    shifts: Floats


@dataclass(frozen=True)
class Sample:
    """Evidence in an order of channels and rows that the data set, and not the user."""

    #: With groups, `n` is the effective number for the pair that they affect least.
    moments: EvidenceMoments
    #: The scores less the covariates' effects, and the scores themselves: (n, D), NaN if absent.
    values: Floats
    scores: Floats
    weights: Floats  # (n,)
    #: Each row's independent unit, numbered in an order that the data set: (n,).
    unit: Ints
    keeps_shape: Bools  # (M,)
    #: Where the channels and the latents stand in the evidence.
    channels: Ints
    latents: Ints
    #: How many times groups inflate the variance of each pair's covariance: (M, M).
    design_effects: Floats
    experiment: Experiment | None

    @classmethod
    def of(cls, evidence: Evidence) -> "Sample":
        """Sort the evidence, and leave out further latents that correlate with nothing.

        Latents asked for in excess would only raise the price of their channel's edges.
        """
        design, inflation = evidence.design, design_effects(evidence)
        np.fill_diagonal(inflation, inflation[~np.eye(len(inflation), dtype=bool)].min())
        moments = replace(evidence.moments, n=evidence.moments.n / inflation.min())
        group = design.group
        total, owner = moments.covariance + moments.error, moments.owner
        others = owner[:, None] != owner
        statistics = moments.n * total**2 / np.outer(total.diagonal(), total.diagonal()) * others
        linked = chdtrc(1, statistics.max(axis=1)) < 0.01 / others.sum(axis=1)
        kept = linked | (np.diff(owner, prepend=-1) > 0)
        channels = moments.natural_order
        latents = np.argsort(np.argsort(channels)[owner], kind="stable")
        latents = latents[kept[latents]]
        # Squares do not depend on signs, and uneven weights keep unlike rows from tying.
        size = np.nan_to_num(evidence.residuals[:, latents] ** 2) @ np.linspace(1, 2, len(latents))
        if group is None:
            rows = np.argsort(size)
            unit = np.arange(len(rows))
        else:
            place = np.argsort(np.argsort(np.bincount(group, size)))[group]
            rows = np.lexsort([size, place])
            unit = np.unique(place[rows], return_inverse=True)[1]
        values, scores = (x[:, latents][rows] for x in (evidence.residuals, evidence.scores))
        experiment = None
        if design.targets is not None and design.condition is not None:
            condition, seen = design.condition[rows], ~np.isnan(values)
            present, condition = np.unique(condition, return_inverse=True)
            shifts = group_sums(np.nan_to_num(scores - values), condition)
            shifts /= group_sums(seen.astype(float), condition).clip(1)
            experiment = Experiment(condition, design.targets[present][:, channels], shifts)
        return cls(
            moments.select(channels, kept), values, scores, evidence.weights[rows], unit,
            evidence.keeps_shape[channels], channels, latents,
            inflation[np.ix_(channels, channels)], experiment,
        )  # fmt: skip

    @cached_property
    def columns(self) -> Floats:
        """`values` with a row a latent."""
        return np.ascontiguousarray(self.values.T)

    @cached_property
    def completed(self) -> Floats:
        """`values` without gaps."""
        return completed_rows(self.values, self.weights, self.moments)

    def deviations(self, rows: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Return how the second moments of `rows`, (n, F), change in resamples: (count, F, F).

        A resample is a random half of the independent units, and comes with the other half. A
        half's moments stray from the whole's as far as a new study's would, and nobody is drawn
        twice, which would look like dependence.
        """
        share = self.weights / self.weights.sum()
        # Once whitened, the rows lose nothing in single precision, which is twice as fast.
        scaled = rows * np.sqrt(share)[:, None]
        root = np.linalg.cholesky(scaled.T @ scaled + 1e-10 * np.eye(rows.shape[1]))
        white = (scaled @ np.linalg.inv(root).T).astype(np.float32)
        whole, halves = white.T @ white, []
        for chosen in rng.integers(2, size=(count // 2, self.unit[-1] + 1), dtype=bool):
            half = chosen[self.unit]
            part = np.compress(half, white, axis=0)
            halves.append(2 * (part.T @ part - (share @ half) * whole))
        changes = root @ np.array(halves) @ root.T
        changes *= (share @ share * self.moments.n * self.design_effects.min()) ** -0.5
        return np.concatenate([changes, -changes])

    def noises(self, dag: Bools) -> Floats:
        """Return what each channel's parents leave of its scores, (n, D); NaN if one is absent."""
        owner = self.moments.owner
        weights = residual_weights(self.moments.plausible_covariance, dag[owner][:, owner])
        absent = np.isnan(self.values)
        if not absent.any():
            return self.values @ weights
        combined: Floats = np.where(absent, 0, self.values) @ weights
        combined[absent.astype(float) @ (weights != 0) > 0] = np.nan
        return combined


def completed_rows(values: Floats, weights: Floats, moments: EvidenceMoments) -> Floats:
    """Return rows without gaps whose weighted covariance is exactly that of the moments, (n, D)."""
    total = positive_definite(moments.covariance + moments.error, 1e-9)
    share, gaps = weights / weights.sum(), np.isnan(values)
    rows = np.where(gaps, 0, values)
    precision = np.linalg.inv(total)
    for j in np.tile(np.flatnonzero(gaps.any(axis=0)), 4):  # towards the gaps' expectations
        rows[gaps[:, j], j] -= rows[gaps[:, j]] @ precision[j] / precision[j, j]
    rows -= share @ rows
    root = np.linalg.cholesky(total)
    white = rows @ np.linalg.inv(root).T
    spectrum, axes = np.linalg.eigh((white.T * share) @ white)
    return np.asarray(white @ ((axes / np.sqrt(spectrum.clip(1e-12))) @ axes.T @ root.T))
