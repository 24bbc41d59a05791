"""How often the channel test and Fisher's z reject a true independence.

Run `python -m mc2vae_benchmarks.independence`.
"""

from collections.abc import Iterator
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import rich

from mc2vae_adapters import register_channel_test
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin import discover
from mc2vae_plugin.progress import track

FAMILIES = ("noisy", "small", "large", "private", "missing", "covariates", "ordinal", "multi")


def rejection_rates(seeds: int = 20, level: float = 0.05) -> pd.DataFrame:
    """Return the share of true independences rejected at `level`, a row a family."""
    rates = {}
    for family in track(FAMILIES, "Families"):
        p_values = [pair for seed in range(seeds) for pair in _null_p_values(family, seed)]
        rates[family] = (np.array(p_values) < level).mean(axis=0)
    return pd.DataFrame(rates, index=["channel test", "Fisher's z on summaries"]).T


def _null_p_values(family: str, seed: int) -> Iterator[tuple[float, float]]:
    """Test each pair without an edge, given the parents of the later channel."""
    study, make_test = make(family, seed), import_toolkit("causallearn.utils.cit").CIT
    result = discover(study.data, covariates=study.covariates)
    summaries = discover(study.data, covariates=study.covariates, method="pc").latents
    scores = result.latents[result.graph.nodes].to_numpy()
    ours = make_test(scores, register_channel_test(), result=result)
    fishers = make_test(summaries.to_numpy(), "fisherz")
    dag: nx.DiGraph[int] = nx.DiGraph(study.dag.adjacency)
    for early, late in combinations(nx.topological_sort(dag), 2):
        if not dag.has_edge(early, late):
            parents = list(dag.predecessors(late))
            yield ours(early, late, parents), fishers(early, late, parents)


if __name__ == "__main__":
    rich.print(rejection_rates().round(3))
