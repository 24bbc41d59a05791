"""Best order score search (Andrews et al. 2023), from causal-learn."""

import random

from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit, with_globals
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("causallearn.search.PermutationBased.BOSS")
_bridge = import_toolkit("mc2vae_adapters.causal_learn")


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca", penalty: float = 4.0) -> Fit:
    """Run BOSS on the summaries. An edge costs `penalty * log n` in deviance."""
    check_option("penalty", penalty)
    summaries = summarise(cohort, summary, seed)
    boss = with_globals(_toolkit.boss, random=random.Random(int(seed)))
    found = boss(summaries.values, parameters={"lambda_value": penalty / 2}, verbose=False)
    graph = _bridge.from_causal_learn(found).adjacency
    return findings(cohort, summaries, graph, f"BOSS (causal-learn, BIC penalty {penalty:g})")
