"""Tetrad's MimBuild recipe: one factor a channel, then a search on the factors' covariance.

The covariance is corrected for measurement error and then treated as if it had been observed.
"""

import math

import numpy as np

from mc2vae_adapters.adjustment import adjusted_channels
from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import factor_score, tabulate
from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.graph.equivalence import cpdag
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.structure.order_search import Regressions, search_orders

DESIGNS = ("conditions",)
_RESTARTS = 20
#: The correction can leave a matrix that is no covariance. Its eigenvalues are raised to this.
_SMALLEST_EIGENVALUE = 1e-3


def fit(cohort: Cohort, *, seed: int = 0, penalty: float = 1.0) -> Fit:
    """Search orders on the corrected covariance. An edge costs `penalty * log n` in deviance."""
    check_option("penalty", penalty)
    channels = adjusted_channels(cohort)
    scores, errors = zip(*(factor_score(channel.columns) for channel in channels), strict=True)
    summaries = tabulate(channels, scores, "one-factor score", seed)
    error_share = np.array(errors) / [score.var() for score in scores]
    corrected = np.corrcoef(summaries.values.T) - np.diag(error_share)
    covariance = positive_definite(corrected, _SMALLEST_EIGENVALUE)
    dag = _search(covariance, len(cohort), penalty, np.random.default_rng(seed))
    algorithm = f"MimBuild (an order search on the corrected covariance, BIC penalty {penalty:g})"
    return findings(cohort, summaries, cpdag(dag), algorithm)


def _search(covariance: Floats, n: int, penalty: float, rng: np.random.Generator) -> Bools:
    """Iterated local search, as in FLOP: swap a few nodes of the best order, and climb again."""
    m = len(covariance)
    prices = np.full((m, m), penalty * math.log(n))
    regressions = Regressions(
        covariance, float(n), np.arange(m + 1), np.arange(m), prices, prices < 0
    )
    best = search_orders(regressions, np.arange(m))
    for _ in range(_RESTARTS):
        order = best[1].copy()
        for pair in rng.integers(m, size=(math.ceil(math.log(m)), 2)):
            order[pair] = order[pair[::-1]]
        best = min(best, search_orders(regressions, order), key=lambda found: found[2])
    return best[0].T
