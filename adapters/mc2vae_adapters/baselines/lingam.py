"""DirectLiNGAM (Shimizu et al. 2011), from causal-learn."""

import numpy as np

from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import PROCESS_SETTINGS, import_toolkit
from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("causallearn.search.FCMBased.lingam")


def fit(
    cohort: Cohort,
    *,
    knowledge: Constraints | None = None,
    seed: int = 0,
    summary: Summary = "pca",
    threshold: float = 0.1,
) -> Fit:
    """Run DirectLiNGAM on the summaries, and keep the standardised weights above `threshold`.

    The toolkit's lasso leaves many slight weights. Dropping them halves its errors on noisy data.
    """
    check_option("threshold", threshold, zero=True)
    summaries = summarise(cohort, summary, seed)
    model = _toolkit.DirectLiNGAM(prior_knowledge=_known_paths(knowledge) if knowledge else None)
    with PROCESS_SETTINGS:  # scikit-learn's input checks save and restore the warning filters
        weights = model.fit(summaries.values).adjacency_matrix_.T  # its rows are effects
    dag = np.abs(weights) > threshold
    if knowledge:
        dag = (dag | knowledge.required) & ~knowledge.forbidden
    return findings(cohort, summaries, dag, f"DirectLiNGAM (causal-learn, threshold {threshold:g})")


def _known_paths(knowledge: Constraints) -> Ints:
    """Constrain the causal order: `[j, i]` is 1 for a path i -> j, 0 for none, -1 if unknown.

    The toolkit knows only paths, so a forbidden edge counts here if it leaves no way round.
    """
    possible = descendants(~knowledge.forbidden)
    return np.select([knowledge.required, ~possible & possible.T], [1, 0], -1).T
