"""Greedy interventional equivalence search (Hauser and Bühlmann 2012), from the gies package."""

import numpy as np

from mc2vae_adapters.baselines.findings import findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions", "targets")


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca") -> Fit:
    """Run GIES on the summaries, with the ordinary BIC. Each condition is an environment."""
    toolkit = import_toolkit("gies", extra="gies")
    condition, targets = cohort.design.condition, cohort.design.targets
    if condition is None:
        condition = np.zeros(len(cohort), dtype=np.int64)
    if targets is None:
        targets = np.zeros((condition.max() + 1, len(cohort.names)), dtype=bool)
    present = np.unique(condition)
    for m in np.flatnonzero(targets[present].all(axis=0)):
        raise InputError(
            f"targets= has every condition act on {cohort.names[m]!r}, so GIES has no rows from "
            "which to learn its causes. Add a control condition, or leave that target out."
        )
    summaries = summarise(cohort, summary, seed)
    environments = [summaries.values[condition == k] for k in present]
    found, _ = toolkit.fit_bic(environments, [np.flatnonzero(targets[k]).tolist() for k in present])
    return findings(cohort, summaries, found, "GIES (gies, BIC)")
