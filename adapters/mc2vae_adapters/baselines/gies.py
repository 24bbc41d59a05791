"""Greedy interventional equivalence search (Hauser and Bühlmann 2012), from the gies package."""

import numpy as np

from mc2vae_adapters.baselines.findings import findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca") -> Fit:
    """Run GIES on the summaries, with the ordinary BIC. Each condition is an environment."""
    toolkit = import_toolkit("gies", extra="gies")
    summaries = summarise(cohort, summary, seed)
    condition = cohort.design.condition
    if condition is None:
        condition = np.zeros(len(cohort), dtype=np.int64)
    environments = [summaries.values[condition == k] for k in np.unique(condition)]
    found, _ = toolkit.fit_bic(environments, [[] for _ in environments])
    return findings(cohort, summaries, found, "GIES (gies, BIC)")
