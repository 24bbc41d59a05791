"""One data set, split into what a method may see and what only the scorer may."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mc2vae_plugin.graph import Graph
from mc2vae_plugin.simulate import Simulated


@dataclass(frozen=True)
class Reference:
    """The known graph."""

    graph: Graph
    #: Whether methods are scored against the graph's CPDAG, as the data can settle no more.
    as_cpdag: bool
    #: Pairs of these channels are not scored, because the reference says nothing about them.
    unspecified_among: tuple[str, ...] = ()
    latents: pd.DataFrame | None = None


@dataclass(frozen=True)
class Problem:
    #: Keyword arguments of `discover`.
    inputs: dict[str, Any]
    reference: Reference | None

    @classmethod
    def from_study(cls, study: Simulated) -> "Problem":
        reference = Reference(study.dag, not study.identifies_dag, latents=study.latents)
        return cls({"data": study.data, "covariates": study.covariates}, reference)
