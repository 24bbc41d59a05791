"""MC²VAE as a graph model of the Causal Discovery Toolbox. It needs no R."""

from collections.abc import Hashable, Mapping
from itertools import permutations
from typing import Any

import networkx as nx
import pandas as pd

from mc2vae_adapters.toolkits import import_cdt
from mc2vae_plugin import Knowledge, discover
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import read_knowledge
from mc2vae_plugin.result import Result


class MC2VAEModel(import_cdt().causality.graph.model.GraphModel):  # type: ignore[misc]
    """`predict(data, graph=None)` returns a `DiGraph` in which an undirected edge is two arcs.

    So is `<->`, whose arcs carry `hidden=True`.

    `channels` and `options` are those of `discover`. The last fit is kept whole as `result`.
    """

    def __init__(self, channels: Any = None, **options: Any) -> None:
        super().__init__()
        self.channels = channels
        self.options = options
        self.result: Result | None = None

    def create_graph_from_data(self, data: Any, **options: Any) -> "nx.DiGraph[Hashable]":
        """Find the graph between the channels."""
        self.result = discover(data, self.channels, **(self.options | options))
        found: nx.DiGraph[Any] = nx.relabel_nodes(
            self.result.graph.to_networkx(), self._labels(data)
        )
        return found

    def orient_undirected_graph(
        self, data: Any, graph: "nx.Graph[Hashable]", **options: Any
    ) -> "nx.DiGraph[Hashable]":
        """Forbid every pair outside the skeleton. Edges that the data do not need are dropped."""
        options = self.options | options
        names = self._channel_names(data, options)
        if strangers := [node for node in graph if str(node) not in names]:
            raise InputError(
                f"The graph's nodes must be channels, but {strangers} are not among {list(names)}."
            )
        known = read_knowledge(options.pop("knowledge", None), names)
        skeleton = {frozenset(map(str, edge)) for edge in graph.edges()}
        absent = [pair for pair in permutations(names, 2) if frozenset(pair) not in skeleton]
        knowledge = Knowledge(known.tiers, known.required, [*known.forbidden, *absent])
        return self.create_graph_from_data(data, knowledge=knowledge, **options)

    def orient_directed_graph(
        self, data: Any, graph: "nx.DiGraph[Hashable]", **options: Any
    ) -> "nx.DiGraph[Hashable]":
        """Orient the graph's skeleton afresh, as cdt's own PC and GES do."""
        return self.orient_undirected_graph(data, graph.to_undirected(), **options)

    def _channel_names(self, data: Any, options: Mapping[str, Any]) -> tuple[str, ...]:
        keys = options.keys() & {"covariates", "id", "missing", "column_types"}
        cohort, _ = read_study(data, self.channels, **{key: options[key] for key in keys})
        return cohort.names

    def _labels(self, data: Any) -> dict[str, Hashable]:
        """Channel names are text, while cdt matches nodes by the labels as given."""
        given = data if self.channels is None else self.channels
        labels = list(given) if isinstance(given, Mapping | pd.DataFrame) else []
        return {str(label): label for label in labels}
