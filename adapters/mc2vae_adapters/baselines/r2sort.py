"""R²-SortnRegress (Reisach et al. 2023): a control that uses no causal reasoning.

It orders the channels by how well the others predict them. Where it does well, the simulator
gives the order away.
"""

import numpy as np

from mc2vae_adapters.baselines.findings import findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import PROCESS_SETTINGS, import_toolkit
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("causallearn.search.FCMBased.lingam.utils")


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca") -> Fit:
    """Sort the summaries by R², and regress each on the earlier ones with an adaptive lasso."""
    summaries = summarise(cohort, summary, seed)
    values = summaries.values
    r_squared = 1 - 1 / np.linalg.inv(np.corrcoef(values.T)).diagonal()
    order = np.argsort(r_squared)
    weights = np.zeros((len(order), len(order)))
    with PROCESS_SETTINGS:  # scikit-learn's input checks save and restore the warning filters
        for rank, effect in enumerate(order[1:], start=1):
            causes = order[:rank]
            weights[causes, effect] = _toolkit.predict_adaptive_lasso(values, causes, effect)
    return findings(cohort, summaries, weights, "R²-SortnRegress (a control)")
