"""One data set, split into what a method may see and what only the scorer may."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import pandas as pd

from mc2vae_plugin.graph import Graph
from mc2vae_plugin.metrics import Truth
from mc2vae_plugin.simulate import Simulated


@dataclass(frozen=True)
class Reference:
    """What is known of the graph."""

    truth: Truth
    #: The whole graph, unless only some arrows and links are known.
    graph: Graph | None = None
    #: Whether methods are scored against the graph's CPDAG, as the data can settle no more.
    as_cpdag: bool = False
    #: Pairs of these channels are not scored, because the reference says nothing about them.
    unspecified_among: tuple[str, ...] = ()
    latents: pd.DataFrame | None = None
    #: Effects (cause, effect) on another channel at the next visit.
    lagged_edges: frozenset[tuple[str, str]] | None = None

    @classmethod
    def of_graph(
        cls, graph: Graph, *, as_cpdag: bool, latents: pd.DataFrame | None = None
    ) -> "Reference":
        return cls(Truth.from_graph(graph), graph, as_cpdag, latents=latents)


@dataclass(frozen=True)
class Dataset:
    #: Keyword arguments of `discover`.
    inputs: dict[str, Any]
    reference: Reference | None

    @classmethod
    def from_study(cls, study: Simulated, *, declare: bool = True) -> "Dataset":
        truth = Truth.from_graph(study.dag, study.hidden_causes)
        reference = Reference(truth, study.dag, not study.identifies_dag, latents=study.latents)
        if (lagged := study.lagged_weights) is not None:
            edges = frozenset((a, b) for a, b in permutations(study.data, 2) if lagged.loc[a, b])
            # A panel's latents come back by subject and visit, not by row.
            reference = replace(reference, latents=None, lagged_edges=edges)
        return cls(study.arguments(declare=declare), reference)
