"""What estimates a fit's weights and effects. Each part is built on first use."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.results.checks.diagnostics import Diagnostics
from mc2vae_plugin.results.effects.columns import ColumnMoments
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearWeights
from mc2vae_plugin.results.effects.questions import Scope
from mc2vae_plugin.results.effects.rows import Inflation, ScoredRows
from mc2vae_plugin.results.effects.total import TotalEffects
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.panel import with_arms
from mc2vae_plugin.results.regression import LatentRegression


class Summaries(NamedTuple):
    """What a saved result keeps in place of the subjects' columns."""

    diagnostics: Diagnostics
    inflation: Inflation | None = None
    columns: ColumnMoments | None = None


@dataclass(frozen=True)
class Estimators:
    """`subjects` are a sample of the study's `n_rows`, or for a loaded result their summaries.

    A panel's graph is between what is new at each visit. What speaks of its whole rows is named
    `row_...`, and in any other study is the same thing.
    """

    fit: Fit
    schema: Schema
    subjects: Batch | Summaries
    n_rows: int

    @cached_property
    def nodes(self) -> Nodes:
        fit = self.fit
        sizes = fit.moments.sizes if fit.moments else (1,) * len(fit.graph.nodes)
        return Nodes(fit.graph, sizes, fit.member)

    @cached_property
    def row_nodes(self) -> Nodes:
        fit = self.fit
        return with_arms(fit.graph, self.nodes, fit.panel) if fit.panel else self.nodes

    @cached_property
    def linear(self) -> LinearWeights:
        fit = self.fit
        moments = fit.straightened or fit.moments or EvidenceMoments.of_exact(fit.latents)
        known = fit.model.layer.weights.detach().numpy() if fit.model and fit.member else None
        return LinearWeights(self.nodes, moments, known, None if fit.panel else self.inflation)

    @cached_property
    def row_linear(self) -> LinearWeights:
        if moments := self.fit.row_moments:
            return LinearWeights(self.row_nodes, moments, None, self.inflation)
        return self.linear

    @cached_property
    def curved(self) -> CurvedEffects | None:
        model = self.fit.model
        if model is None or not model.layer.curved:
            return None
        return CurvedEffects(self.nodes, model, self.linear.regression)

    @cached_property
    def inflation(self) -> Inflation | None:
        if isinstance(sample := self.subjects, Summaries):
            return sample.inflation
        plain = sample.design.group is None and sample.design.weight is None
        return None if plain or not self._rows else self._rows.inflation()

    @cached_property
    def columns(self) -> ColumnMoments | None:
        if isinstance(sample := self.subjects, Summaries):
            return sample.columns
        return ColumnMoments.of(self.schema, sample, self._rows) if self._rows else None

    def scopes(self, knowledge: Constraints) -> list[Scope]:
        """Return what answers for all pairs; in a panel, for one visit and for the arms."""
        fit, linear = self.fit, self.linear
        # A method that weighs graphs does not take any of them as given.
        doubt = 0.5 if fit.posterior and fit.supports else 0.0
        plain = LatentRegression(replace(fit.moments or linear.moments, n=linear.moments.n))
        totals = TotalEffects(linear, self.curved, plain, fit.graphs, knowledge, doubt)
        if not fit.lagged:
            return [Scope(np.ones_like(knowledge.forbidden), totals, self._require_columns)]
        if not (panel := fit.panel):
            raise InputError(
                "This method's summaries of visits keep the subjects' lasting traits, which would "
                "pass for effects. With time=, only method='mc2vae' gives total effects."
            )
        rows = self.row_linear
        arms = GraphPosterior.certain(Graph(fit.graph.nodes, panel.arm_effects))
        of_arms = TotalEffects(rows, None, rows.regression, arms, knowledge, 0.0)

        def carried() -> ColumnMoments:
            return self._require_columns().carried_by(linear.moments, rows.moments, self.schema)

        return [
            Scope(np.outer(panel.changes, panel.changes), totals, carried, "at the same visit"),
            Scope(panel.arm_effects, of_arms, self._require_columns, "averaged over all visits"),
        ]

    @cached_property
    def _rows(self) -> ScoredRows | None:
        of_channels = self.nodes.member and self.nodes.names == list(self.schema.scales)
        if isinstance(self.subjects, Summaries) or not self.fit.model or not of_channels:
            return None
        return ScoredRows.of(self.fit.model, self.subjects, self.n_rows, self.row_nodes)

    def _require_columns(self) -> ColumnMoments:
        if self.columns is None:
            raise InputError(
                "This result has no effects on columns: its method has no model of them, or an "
                "older version saved it. Name a channel, or fit again with method='mc2vae'."
            )
        return self.columns
