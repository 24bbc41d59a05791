"""How often the channel test and Fisher's z reject a true independence."""

from collections.abc import Iterator
from itertools import combinations

import networkx as nx
import pandas as pd

from mc2vae_adapters import register_channel_test
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_benchmarks.calibration.studies import share_of, tabulate
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin import discover

FAMILIES = ("noisy", "small", "large", "private", "missing", "covariates", "ordinal", "multi")


def independence(seeds: int) -> Outputs:
    """Count the true independences that each test rejects at the 5% level."""
    runs = [
        (family, seed, *p_values)
        for family in FAMILIES
        for seed in share_of(seeds, 0.2, f"Independence on {family}")
        for p_values in _null_p_values(family, seed)
    ]
    table = pd.DataFrame(runs, columns=["family", "seed", "ours", "fisher"])
    return tabulate("independence", table, ["family"], _row)


def _row(rows: pd.DataFrame) -> dict[str, object]:
    ours, fisher = (f"{(rows[test] < 0.05).mean():.1%}" for test in ("ours", "fisher"))
    return {"Tests": len(rows), "Channel test": ours, "Fisher's z on summaries": fisher}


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
