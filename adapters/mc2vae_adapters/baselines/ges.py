"""Greedy equivalence search (Chickering 2002), from causal-learn."""

import numpy as np

from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("causallearn.search.ScoreBased.GES")
_bridge = import_toolkit("mc2vae_adapters.causal_learn")


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca", penalty: float = 1.0) -> Fit:
    """Run GES on the summaries. An edge costs `penalty * log n` in deviance."""
    check_option("penalty", penalty)
    summaries = summarise(cohort, summary, seed)
    covariance = np.cov(summaries.values.T, bias=True)
    found = _toolkit.ges(cov=covariance, n=len(cohort), lambda_value=penalty / 2)
    graph = _bridge.from_causal_learn(found["G"]).adjacency
    return findings(cohort, summaries, graph, f"GES (causal-learn, BIC penalty {penalty:g})")
