"""A fit, read as tables, effects and checks."""

from functools import cached_property

import numpy as np
import pandas as pd

from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.results.bootstrap import Support
from mc2vae_plugin.results.checks.diagnostics import Diagnostics, diagnose
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.edges import curve_table, edge_table
from mc2vae_plugin.results.effects.linear import LinearEffects
from mc2vae_plugin.results.effects.total import Effect, all_effects, total_effect
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.queries.fitted_model import FittedModel
from mc2vae_plugin.results.queries.simulation import latent_scale, links_of
from mc2vae_plugin.results.request import Request


class Analysis:
    """A graph between channels, with all that was learnt on the way.

    Tables are computed on first use, from nothing that the caller can change. `checks` are the
    finished diagnostics, or the subjects to compute them from.
    """

    def __init__(
        self,
        request: Request,
        fit: Fit,
        schema: Schema,
        index: pd.Index,
        support: Support | None,
        checks: Diagnostics | Batch,
    ) -> None:
        self.request, self.fit, self.schema, self.support = request, fit, schema, support
        self.method, self.seed = request.method, request.seed
        self.options, self.knowledge = request.options, request.knowledge
        #: The version of the package that made the fit.
        self.version = request.version
        self.graph = fit.graph
        #: The subjects' labels.
        self.index = index.copy(deep=True)
        self.n_subjects = len(index)
        #: The number of refits behind `support`.
        self.bootstrap = support.refits if support else 0
        self.has_model = fit.model is not None
        #: What the user should know about the input and the fit, in plain sentences.
        self.notes = [*schema.notes, *fit.notes, *(support.notes if support else ())]
        self._checks = checks

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row an edge: source, target, directed, weight, oriented_by, std_error and curved.

        After a bootstrap, `support` and `direction_support` follow.
        """
        table = edge_table(self.graph, self.fit.oriented_by, self.method, self._effects)
        return self.support.annotate(table, self.graph) if self.support else table

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row an ordered pair: source, target, support, direction_support, hidden_support."""
        graph, names = self.graph, np.array(self.graph.nodes, dtype=object)
        joined, arrows = (graph.marks != 0).astype(float), graph.arrows.astype(float)
        if self.support:
            joined, arrows = self.support.joined, self.support.arrows
        i, j = np.nonzero(~np.eye(len(names), dtype=bool))
        shares = {"support": joined, "direction_support": arrows, "hidden_support": graph.hidden}
        columns = {name: share[i, j].astype(float) for name, share in shares.items()}
        return pd.DataFrame({"source": names[i], "target": names[j], **columns})

    @property
    def near_misses(self) -> pd.DataFrame:
        """Edges that the graph lacks but that bootstrap refits often found."""
        nothing = np.zeros(self.graph.adjacency.shape)
        return (self.support or Support(0, nothing, nothing, ())).near_misses(self.graph)

    @cached_property
    def latents(self) -> pd.DataFrame:
        """Each subject's latents. A channel's first latent has its name, the next `name.2`."""
        return pd.DataFrame(self.fit.latents, self.index, self._nodes.latent_names, copy=True)

    @property
    def columns(self) -> pd.DataFrame:
        """How each column was treated: channel, column, treatment, note."""
        return self.schema.table

    @property
    def covariate_effects(self) -> pd.DataFrame:
        """Each covariate's direct effect on each latent, in standard deviations of the latent.

        It is that of one standard deviation of a number, or of a category against the commonest.
        """
        names = self._nodes.latent_names
        if self.fit.model is None:
            return pd.DataFrame(columns=names, dtype=float)
        effects = self.fit.model.layer.covariate_effects.detach() / latent_scale(self.fit.model)[1]
        table = pd.DataFrame(effects.numpy(), pd.Index(self.schema.covariates), names)
        if scale := self.schema.covariate_scale:
            table = table.div(scale.indicator_spreads, axis=0)
        return table

    @property
    def diagnostics(self) -> Diagnostics:
        """The checks of this fit. Print it for plain words."""
        if isinstance(self._checks, Batch):
            self._checks = diagnose(self.schema.channels, self.fit, self._linear, self._checks)
        return self._checks

    @cached_property
    def model(self) -> FittedModel:
        """The generative model: encode, reconstruct, impute, sample and counterfactual."""
        if self.fit.model is None:
            raise InputError(
                f"Method {self.method!r} gives a graph but no generative model, so it cannot "
                "encode, impute or simulate. Use method='mc2vae'."
            )
        return FittedModel(self.fit.model, self.schema, self._nodes, self.seed)

    def effect(self, cause: str, outcome: str, *, between: tuple[float, float] = (0, 1)) -> Effect:
        """Return the total effect of raising `cause` from its mean by one standard deviation.

        Along a curved mechanism the place matters: `between` gives the two values compared.
        """
        return total_effect(self._effects, self._rivals, cause, outcome, between)

    def effects(self) -> pd.DataFrame:
        """Return `effect` for every pair that a causal path may join, a row each."""
        return all_effects(self._effects, self._rivals)

    def curves(self) -> pd.DataFrame:
        """Return points along each curved mechanism: source, target, x, y."""
        return curve_table(self._effects)

    @cached_property
    def _nodes(self) -> Nodes:
        moments, model = self.fit.moments, self.fit.model
        sizes = moments.sizes if moments else (1,) * len(self.graph.nodes)
        return Nodes(self.graph, sizes, links_of(model.layer).numpy() if model else None)

    @cached_property
    def _linear(self) -> LinearEffects:
        moments = self.fit.moments or EvidenceMoments.of_exact(self.fit.latents)
        return LinearEffects(self._nodes, moments)

    @cached_property
    def _effects(self) -> LinearEffects | CurvedEffects:
        model = self.fit.model
        if model is not None and model.layer.curved:
            return CurvedEffects(self._nodes, model, self._linear.regression)
        return self._linear

    @cached_property
    def _rivals(self) -> list[LinearEffects]:
        """A straight line through a curve would be no answer, so curved effects have none."""
        moments = self._linear.moments
        graphs = self.fit.rivals if self._effects is self._linear else ()
        return [LinearEffects(Nodes(graph, moments.sizes), moments) for graph in graphs]
