"""Linear NOTEARS (Zheng et al. 2018), from gCastle."""

import logging

import numpy as np

from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit, with_globals
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("castle.algorithms")


def fit(
    cohort: Cohort,
    *,
    seed: int = 0,
    summary: Summary = "pca",
    penalty: float = 0.02,
    threshold: float = 0.2,
) -> Fit:
    """Run NOTEARS on the summaries with L1 `penalty`, and keep weights above `threshold`."""
    check_option("penalty", penalty, zero=True)
    check_option("threshold", threshold, zero=True)
    summaries = summarise(cohort, summary, seed)
    learner = _toolkit.Notears()
    # `learn` calls this on an array subclass, at half the speed. Its `logging.info` would give
    # the root logger a handler.
    solve = with_globals(_toolkit.Notears.notears_linear, logging=logging.getLogger("castle"))
    weights = solve(
        learner, summaries.values, penalty, "l2", learner.max_iter, learner.h_tol, learner.rho_max
    )
    algorithm = f"NOTEARS (gCastle, L1 penalty {penalty:g}, threshold {threshold:g})"
    return findings(cohort, summaries, np.abs(weights) > threshold, algorithm)
