"""From the names and values in a user's question about an effect to its answer."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.names import listing
from mc2vae_plugin.results.effects import columns
from mc2vae_plugin.results.effects.averaging import Averages
from mc2vae_plugin.results.effects.columns import ColumnMoments, ColumnRegression
from mc2vae_plugin.results.effects.contrast import (
    Contrast,
    has_one_column,
    names_levels,
)
from mc2vae_plugin.results.effects.effect import Effect
from mc2vae_plugin.results.effects.total import TotalEffects
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.panel import refuse_trait
from mc2vae_plugin.results.queries.simulation import refuse_merged_levels


class Scope(NamedTuple):
    """The pairs of nodes, (M, M), that one set of moments answers for."""

    pairs: Bools
    totals: TotalEffects
    #: Called only for questions in the user's own units.
    columns: Callable[[], ColumnMoments]
    #: As in `Effect`.
    when: str = ""


class EffectQuestions:
    """Only a panel has several `scopes`, or pairs outside them. `model` is called for levels."""

    def __init__(
        self,
        scopes: Sequence[Scope],
        nodes: Nodes,
        schema: Schema,
        model: Callable[[], MultiChannelVAE],
    ) -> None:
        self._scopes, self._nodes, self._schema, self._model = scopes, nodes, schema, model
        # A method's nodes need not be the channels, as with CausalVAE's concepts.
        self._scales = [schema.scales.get(name) for name in nodes.names]
        self._levels = [scale.info.level if scale else None for scale in self._scales]

    def one(self, cause: str, outcome: Any, between: Any) -> Effect:
        """Return the change in the outcome's mean as the cause is set from one value to another."""
        nodes, schema = self._nodes, self._schema
        i = nodes.place(cause, "as the cause")
        if between is not None and np.shape(between) != (2,):
            raise InputError(f"between must be two values such as (0, 1), but got {between!r}.")
        by_level = between is not None and names_levels(self._scales[nodes.owner[i]], between)
        # A channel that is named after its column stays a latent, unless levels are compared.
        is_latent = str(outcome) in nodes.latent_names
        column = None
        if not is_latent or (by_level and columns.columns_named(schema, outcome)):
            column = columns.find_column(schema, outcome, nodes.latent_names)
        outcomes = (
            nodes.latents_of(column.channel) if column else np.array([nodes.place(outcome, "")])
        )
        if i in outcomes:
            raise InputError(f"The cause and the outcome are both in {cause!r}. Name two channels.")
        nodes.require_member()
        scope = self._scope(nodes.owner[i], nodes.owner[outcomes[0]])
        contrast = self._contrast(i, between, by_level, scope.columns() if column else None)
        if column is None:
            name, sd, regression = nodes.latent_names[outcomes[0]], 1.0, None
        else:
            regression = ColumnRegression(scope.totals.plain, scope.columns(), column, outcomes)
            name, sd = column.label, regression.sd
        found = self._ask(scope, contrast, outcomes, regression)
        estimate, low, high = (float(x[0] * sd) for x in (found.estimate, found.low, found.high))
        level = column.level if column else self._levels[nodes.owner[outcomes[0]]]
        return Effect(
            nodes.latent_names[i], name, estimate, low, high, bool(found.identified[0]),
            bool(found.contested[0]), float(found.path_support[0]), contrast.words,
            column is not None, level or "", scope.when,
        )  # fmt: skip

    def table(self) -> pd.DataFrame:
        """Return a row for each pair of channels whose effect is not exactly zero."""
        nodes, rows = self._nodes, []
        firsts = np.searchsorted(nodes.owner, np.arange(len(nodes.names) if nodes.member else 0))
        for scope, (node, i) in product(self._scopes, enumerate(firsts)):
            if not len(outcomes := firsts[scope.pairs[node] & (firsts != i)]):
                continue
            found = self._ask(scope, Contrast.in_deviations(i, (0, 1), None), outcomes, None)
            for k in np.flatnonzero((found.low != 0) | (found.high != 0)):
                names = nodes.latent_names[i], nodes.latent_names[outcomes[k]]
                rows.append((*names, *(x[k] for x in found), scope.when))
        types = dict.fromkeys(Averages._fields, "float") | {
            "identified": "bool",
            "contested": "bool",
        }
        table = pd.DataFrame(rows, columns=["cause", "outcome", *types, "when"]).astype(types)
        return table if self._scopes[0].when else table.drop(columns="when")

    def _scope(self, cause: int, outcome: int) -> Scope:
        for scope in self._scopes:
            if scope.pairs[cause, outcome]:
                return scope
        if self._scopes[0].pairs[outcome, outcome]:
            refuse_trait(self._nodes.names[cause])
        raise InputError(
            f"The outcome {self._nodes.names[outcome]!r} does not change between visits, or was "
            "randomised, and each "
            "subject would count as often as they were seen. For effects on it, keep one row a "
            "subject and leave out time=."
        )

    def _contrast(
        self, latent: int, between: Any, by_level: bool, moments: ColumnMoments | None
    ) -> Contrast:
        node, on_column = int(self._nodes.owner[latent]), moments is not None
        scale = self._scales[node]
        if scale and has_one_column(scale):
            if on_column and between is None:
                between = scale.two_levels or None
                if between is None and scale.columns.categories:
                    levels = listing(next(iter(scale.columns.categories.values())).levels)
                    raise InputError(f"Name two of the levels {levels} in between=.")
            if between is not None and (by_level or on_column):
                contrast = Contrast.in_own_values(self._model(), node, scale, between)
                if moments and scale.info.name in moments.responses:
                    return contrast
                refuse_merged_levels(self._model(), node, scale)
                trend = scale.info.discrete and len(contrast.latents) == 1 and not scale.two_levels
                return contrast._replace(words=contrast.words + ", along their trend" * trend)
        contrast = Contrast.in_deviations(
            latent, (0, 1) if between is None else between, self._levels[node]
        )
        if scale and has_one_column(scale) and len(scale.info.columns) > 1:
            return contrast._replace(words="its levels' main contrast; between= compares two")
        start, end = contrast.values[:, 0]
        return contrast._replace(words=f"from {start:g} to {end:g} SD") if on_column else contrast

    def _ask(
        self, scope: Scope, contrast: Contrast, outcomes: Ints, column: ColumnRegression | None
    ) -> Averages:
        binary = self._levels[self._nodes.owner[contrast.latents[0]]] is not None
        return scope.totals.of(contrast, outcomes, binary, column)
