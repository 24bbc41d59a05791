"""A fit, read as tables, effects and checks."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.posterior import GraphPosterior, Supports
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results import supports
from mc2vae_plugin.results.checks.diagnostics import Diagnostics, diagnose
from mc2vae_plugin.results.effects.edges import curve_table, edge_table
from mc2vae_plugin.results.effects.effect import Effect
from mc2vae_plugin.results.effects.linear import covariate_leverage
from mc2vae_plugin.results.effects.questions import EffectQuestions
from mc2vae_plugin.results.estimators import Estimators, Summaries
from mc2vae_plugin.results.panel import lagged_table
from mc2vae_plugin.results.queries.fitted_model import FittedModel
from mc2vae_plugin.results.queries.simulation import latent_scale
from mc2vae_plugin.results.request import Request

#: Only an exact relation inflates the variance of a covariate's effect this many times.
_ABSORBED = 1e5


class Analysis:
    """A graph between channels, with all that was learnt on the way.

    Tables are computed on first use, from nothing that the caller can change. Some need the
    `subjects`, of whom a loaded result has only the summaries.
    """

    def __init__(
        self,
        request: Request,
        fit: Fit,
        schema: Schema,
        index: pd.Index,
        subjects: Batch | Summaries,
    ) -> None:
        self.request, self.fit, self.schema = request, fit, schema
        self.method, self.seed = request.method, request.seed
        self.options, self.knowledge = request.options, request.knowledge
        #: The version of the package that made the fit.
        self.version = request.version
        self.graph = fit.graph
        self.design = request.design
        #: The rows' labels: the subjects', or in a panel their ids and times.
        self.index = index.copy(deep=True)
        self.n_subjects = request.design.subjects or len(index)
        #: The number of refits behind the supports, if a number of them was asked for.
        self.bootstrap = fit.refits
        self.has_model = fit.model is not None
        #: What the user should know about the input and the fit, in plain sentences.
        self.notes = [*schema.notes, *fit.notes]
        self._parts = Estimators(fit, schema, subjects, len(index))

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row an edge: source, target, directed, weight, oriented_by, std_error, curved, hidden.

        The three supports of `pairs` follow, if the method or a bootstrap measured them.
        """
        fit, parts = self.fit, self._parts
        table = edge_table(self.graph, fit.oriented_by, self.method, parts.linear, parts.curved)
        return supports.with_supports(table, self.graph, fit.supports) if fit.supports else table

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row an ordered pair: source, target, support, direction_support, hidden_support."""
        return supports.pair_table(self.graph, self._supports)

    @cached_property
    def lagged_edges(self) -> pd.DataFrame:
        """Direct effects on the next visit: source, target, weight, std_error, support.

        Persistence has `source == target`. Without `time` there are no rows.
        """
        return lagged_table(self.graph.nodes, self.fit.lagged)

    @property
    def edges_by_condition(self) -> pd.DataFrame:
        """A row an edge and condition: source, target, condition, weight, std_error, p_value and
        differs. The last two test whether the edge has one weight in all conditions."""
        return self.diagnostics.edges_by_condition

    @property
    def condition_targets(self) -> pd.DataFrame:
        """The channels that each condition appears to act on, given their causes: condition,
        channel, shift, spread, weights_differ and p_value."""
        return self.diagnostics.condition_targets

    @property
    def near_misses(self) -> pd.DataFrame:
        """The rows of `pairs` for edges that are not drawn but have a support of a tenth."""
        return supports.near_misses(self.graph, self._supports)

    @cached_property
    def latents(self) -> pd.DataFrame:
        """Each subject's latents. A channel's first latent has its name, the next `name.2`."""
        return pd.DataFrame(self.fit.latents, self.index, self._parts.nodes.latent_names, copy=True)

    @property
    def columns(self) -> pd.DataFrame:
        """How each column was treated: channel, column, treatment, note."""
        return self.schema.table

    @property
    def covariate_effects(self) -> pd.DataFrame:
        """Each covariate's direct effect on each latent, in standard deviations of the latent.

        It is that of one standard deviation of a number, or of a category against the commonest.
        It is NaN for a covariate that is constant within each condition.
        """
        return self._by_covariate(lambda model: model.layer.covariate_effects.detach().numpy())

    @property
    def covariate_std_errors(self) -> pd.DataFrame:
        """The standard errors of `covariate_effects`."""
        linear = self._parts.row_linear
        return self._by_covariate(lambda model: linear.covariate_variances(model) ** 0.5)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The checks of this fit. Print it for plain words."""
        if isinstance(subjects := self._parts.subjects, Summaries):
            return subjects.diagnostics
        return diagnose(self.schema, self.fit, self._parts.linear, subjects, self.index)

    @property
    def summaries(self) -> Summaries:
        """All that the tables need of the subjects' columns."""
        return Summaries(self.diagnostics, self._parts.inflation, self._parts.columns)

    @cached_property
    def model(self) -> FittedModel:
        """The generative model: encode, reconstruct, impute, sample and counterfactual."""
        if self.fit.model is None:
            raise InputError(
                f"Method {self.method!r} gives a graph but no generative model, so it cannot "
                "encode, impute or simulate. Use method='mc2vae'."
            )
        traits = self.fit.panel.traits if self.fit.panel else []
        return FittedModel(self.fit.model, self.schema, self._parts.row_nodes, self.seed, traits)

    def effect(self, cause: str, outcome: Any, *, between: tuple[Any, Any] | None = None) -> Effect:
        """Return the total effect of `cause` on a latent, or on a column in its own units.

        `between` gives the two values compared: by default the cause's mean and one standard
        deviation more. For a one-column cause they may be its levels, and with a column as the
        outcome they are its own values. `(channel, column)` names a column beyond doubt.

        In a panel it is the effect at the same visit, or an arm's average over all visits.
        """
        return self._effects.one(cause, outcome, between)

    def effects(self) -> pd.DataFrame:
        """Return `effect`, a row each, for all pairs of channels but those where it is zero."""
        return self._effects.table()

    def curves(self) -> pd.DataFrame:
        """Return points along each curved mechanism: source, target, x, y."""
        return curve_table(self._parts.curved)

    @property
    def _supports(self) -> Supports:
        return self.fit.supports or GraphPosterior.certain(self.graph).supports

    @cached_property
    def _effects(self) -> EffectQuestions:
        scopes = self._parts.scopes(self.knowledge.constraints(self.graph.nodes))
        return EffectQuestions(scopes, self._parts.nodes, self.schema, lambda: self.model.network)

    def _by_covariate(self, values: Callable[[MultiChannelVAE], Floats]) -> pd.DataFrame:
        names, model = self._parts.nodes.latent_names, self.fit.model
        if model is None:
            return pd.DataFrame(columns=names, dtype=float)
        scaled = values(model)[: len(self.schema.covariates)] / latent_scale(model)[1].numpy()
        # What the conditions determine, such as a site's altitude, has no effect of its own.
        scaled[covariate_leverage(model)[: len(scaled)] > _ABSORBED] = np.nan
        table = pd.DataFrame(scaled, pd.Index(self.schema.covariates), names)
        if scale := self.schema.covariate_scale:
            table = table.div(scale.indicator_spreads, axis=0)
        return table
