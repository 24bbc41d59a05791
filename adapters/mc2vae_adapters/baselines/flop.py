"""FLOP, an order search with restarts, from flopsearch."""

from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_RESTARTS = 20


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca", penalty: float = 2.0) -> Fit:
    """Run FLOP on the summaries. An edge costs `penalty * log n` in deviance."""
    toolkit = import_toolkit("flopsearch", extra="flop")
    check_option("penalty", penalty)
    summaries = summarise(cohort, summary, seed)
    found = toolkit.flop(summaries.values, float(penalty), restarts=_RESTARTS)
    algorithm = f"FLOP (flopsearch, BIC penalty {penalty:g}, {_RESTARTS} restarts)"
    note = "FLOP takes no seed, so another run may give another graph."
    return findings(cohort, summaries, found, algorithm, note)
