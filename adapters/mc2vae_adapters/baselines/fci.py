"""FCI (Spirtes, Meek and Richardson), from causal-learn: PC's peer that allows hidden causes."""

from mc2vae_adapters.baselines.findings import check_option, provenance
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit, with_globals
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("causallearn.search.ConstraintBased.FCI")
_bridge = import_toolkit("mc2vae_adapters.causal_learn")


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca", alpha: float = 0.01) -> Fit:
    """Run FCI on the summaries, testing at level `alpha`. The graph keeps its circles and `<->`."""
    check_option("alpha", alpha, below=1)
    summaries = summarise(cohort, summary, seed)
    # The last step only annotates the list of edges, which is not used, and prints some of them.
    fci = with_globals(_toolkit.fci, get_color_edges=lambda graph: [])
    found = fci(summaries.values, alpha=alpha, show_progress=False, node_names=cohort.names)
    note = provenance(f"FCI (causal-learn, Fisher's z, alpha {alpha:g})", summaries)
    return Fit(_bridge.from_causal_learn(found), summaries.values, notes=(note,))
