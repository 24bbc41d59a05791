"""What all baselines share: checking a numeric option, and wrapping a toolkit's graph."""

import math
from numbers import Real

from numpy.typing import ArrayLike

from mc2vae_adapters.summaries import Summaries
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph, equivalence
from mc2vae_plugin.methods.contract import Fit


def check_option(name: str, value: object, *, zero: bool = False, below: float = math.inf) -> None:
    """Refuse a value on which a toolkit would hang, or return an empty or complete graph."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < below or (zero and number == 0)):
        least = "of 0 or more" if zero else "above 0"
        most = f" and below {below}" if below < math.inf else ""
        raise InputError(f"{name} must be a number {least}{most}, not {value!r}.")


def provenance(algorithm: str, summaries: Summaries) -> str:
    """Return the sentence that says how a graph was made."""
    return f"The graph was found by {algorithm}, run on {summaries.description}."


def findings(
    cohort: Cohort, summaries: Summaries, adjacency: ArrayLike, algorithm: str, *notes: str
) -> Fit:
    """Return a toolkit's graph as it is. The first note says how `algorithm` was run."""
    graph = Graph(cohort.names, adjacency)
    notes = (provenance(algorithm, summaries), *notes)
    if equivalence.extend(graph.adjacency != 0) is None:
        notes += ("No DAG agrees with this graph: its edges contradict one another.",)
    return Fit(graph, summaries.values, notes=notes)
