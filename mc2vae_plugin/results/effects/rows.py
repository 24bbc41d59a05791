"""The subjects' scores, for the variances and covariances that the fitted moments cannot give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints, group_sums
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.panel.visits import drift_basis
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.scores import latent_scores
from mc2vae_plugin.structure.controls import undisturbed


class Inflation(NamedTuple):
    """How many times groups and weights multiply a slope's variance, beyond Kish's formula."""

    #: What suits a test of many slopes at once. The others are relative to it.
    typical: float
    #: From latent to latent, for total and for direct effects: (D, D).
    total: Floats
    direct: Floats
    #: From covariate to latent: (q, D).
    covariates: Floats


@dataclass(frozen=True)
class ScoredRows:
    """A sample of `share` of the study's rows. Matrices have NaN in gaps."""

    #: The scores, (n, D), less what the basis explains. It is `[1, q covariates, a panel's drift]`.
    scores: Floats
    basis: Floats
    q: int
    weights: Floats  # (n,), summing to 1
    #: The mean variance of each score's error: (D,).
    errors: Floats
    #: Each row's independent unit, if there are groups or weights.
    unit: Ints | None
    share: float
    nodes: Nodes
    #: The degrees of freedom that the basis and the conditions take.
    spent: float

    @classmethod
    def of(cls, model: MultiChannelVAE, sample: Batch, rows: int, nodes: Nodes) -> "ScoredRows":
        """Encode the sample of a study with so many `rows`."""
        scores, errors, covariates = latent_scores(model, sample)
        n, design = len(sample), sample.design
        weights = undisturbed(design, nodes.require_member()) * np.ones(n)
        weights = weights if design.weight is None else weights * design.weight
        unit = np.arange(n) if design.group is None and design.weight is not None else design.group
        drift = np.empty((n, 0)) if design.time is None else drift_basis(design)[:, 1:]
        basis, weights = np.column_stack([np.ones(n), covariates, drift]), weights / weights.sum()
        error = weights @ np.nan_to_num(errors) / (weights @ ~np.isnan(errors)).clip(1e-300)
        scores, spent = residuals(scores, basis, weights), basis.shape[1] + design.absorbed * n
        return cls(scores, basis, covariates.shape[1], weights, error, unit, n / rows, nodes, spent)

    def inflation(self) -> Inflation:
        """Compare design-based variances with the model's, under the drawn graph."""
        nodes, scores, size = self.nodes, self.scores, len(self.nodes.owner)
        dag, direct = nodes.require_member().dag, np.ones((size, size))
        noises = np.empty_like(scores)
        for j, node in enumerate(nodes.owner):
            parents = nodes.latents_of(dag[:, node])
            noises[:, [j]] = residuals(scores[:, [j]], scores[:, parents], self.weights)
            direct[parents, j] = self._ratios(self._unique(scores[:, parents]), noises[:, j])
        covariates = self._unique(self.basis[:, : 1 + self.q])[:, 1:]
        by_covariate = np.array([self._ratios(covariates, noise) for noise in noises.T]).T
        total = self.total_inflation(scores)
        typical = max(float(np.median(total[nodes.owner[:, None] != nodes.owner])), 1.0)
        return Inflation(typical, *(x / typical for x in (total, direct, by_covariate)))

    def total_inflation(self, outcomes: Floats) -> Floats:
        """Return the ratios for slopes on each latent, given its parents: (n, k) to (D, k)."""
        nodes, ratios = self.nodes, np.ones((len(self.nodes.owner), outcomes.shape[1]))
        for i, node in enumerate(nodes.owner if self.unit is not None else ()):
            used = np.append(i, nodes.adjustment(i, nodes.require_member().dag[:, node]))
            left = residuals(outcomes, self.scores[:, used], self.weights)
            ratios[i] = self._ratios(left, self._unique(self.scores[:, used])[:, 0])
        return ratios

    def _unique(self, predictors: Floats) -> Floats:
        """Return, up to scale, what the other predictors leave of each."""
        x = np.nan_to_num(predictors)
        left = x @ np.linalg.pinv((x.T * self.weights) @ x, hermitian=True)
        return np.where(np.isnan(predictors), np.nan, left)

    def _ratios(self, many: Floats, one: Floats) -> Floats:
        """Return Taylor's linearised variance of each mean product, over that for normal rows."""
        assert self.unit is not None
        weights = self.weights[:, None] * ~np.isnan(many + one[:, None])
        a, b = np.nan_to_num(many), np.nan_to_num(one)[:, None]
        terms, units = weights * a * b, len(np.unique(self.unit))
        alone = (terms**2).sum(axis=0)
        # A sample keeps `share` of the rows, but only its square of the pairs within groups.
        together = ((group_sums(terms, self.unit) ** 2).sum(axis=0) - alone) / self.share
        sandwich = np.maximum(alone + together, alone / 100) * units / (units - 1)
        totals = weights.sum(axis=0).clip(1e-300)
        normal = (weights**2).sum(axis=0) * np.prod(
            [(weights * x**2).sum(0) / totals for x in (a, b)], 0
        )
        return np.where(normal > 1e-20, sandwich / normal.clip(1e-20), 1.0)


def residuals(values: Floats, predictors: Floats, weights: Floats) -> Floats:
    """Return what a weighted regression leaves of each column. A predictor's gaps count as 0."""
    x, seen, left = np.nan_to_num(predictors), ~np.isnan(values), np.nan_to_num(values)
    projector = np.linalg.pinv((x.T * weights) @ x, hermitian=True) @ (x.T * weights)
    # With gaps, each step regresses again as if they were spread evenly over the subjects.
    for step in range(1 if seen.all() else 4):
        left = left - seen * (x @ (projector @ left)) / (1 if step else (weights @ seen).clip(0.5))
    return np.where(seen, left, np.nan)
