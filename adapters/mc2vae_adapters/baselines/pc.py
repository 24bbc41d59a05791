"""PC (Spirtes and Glymour), from causal-learn, with Fisher's z test."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mc2vae_adapters.baselines.findings import check_option, findings
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.methods.contract import Fit

DESIGNS = ("conditions",)
_toolkit = import_toolkit("causallearn.search.ConstraintBased.PC")
_bridge = import_toolkit("mc2vae_adapters.causal_learn")


def fit(
    cohort: Cohort,
    *,
    knowledge: Constraints | None = None,
    seed: int = 0,
    summary: Summary = "pca",
    alpha: float = 0.01,
) -> Fit:
    """Run PC on the summaries, testing at level `alpha`."""
    check_option("alpha", alpha, below=1)
    summaries = summarise(cohort, summary, seed)
    if knowledge:
        graph = search_with_knowledge(summaries.values, alpha, knowledge)
    else:
        found = _toolkit.pc(summaries.values, alpha, show_progress=False)
        graph = _bridge.from_causal_learn(found).adjacency
    return findings(cohort, summaries, graph, f"PC (causal-learn, Fisher's z, alpha {alpha:g})")


def search_with_knowledge(summaries: Floats, alpha: float, knowledge: Constraints) -> Bools:
    """Run the stages of causal-learn's `pc` one by one.

    Given the knowledge itself, `pc` would drop a required edge that fails a test, and would take
    a pair that is forbidden both ways for independent, which invents colliders. Here a required
    edge passes every test, and a forbidden pair is removed once the arrows are drawn.
    """
    fisher_z = _toolkit.CIT(summaries, "fisherz")
    kept = knowledge.required | knowledge.required.T

    def test(x: int, y: int, given: Sequence[int]) -> float:
        return 0.0 if kept[x, y] else float(fisher_z(x, y, given))

    test.method = fisher_z.method  # type: ignore[attr-defined]
    found = _toolkit.SkeletonDiscovery.skeleton_discovery(
        summaries, alpha, test, show_progress=False
    )
    barred = knowledge.forbidden | knowledge.required.T
    known = _background(found.G.nodes, barred & ~barred.T & (found.G.graph != 0))
    _toolkit.orient_by_background_knowledge(found, known)
    found = _toolkit.UCSepset.uc_sepset(found, priority=2, background_knowledge=known)
    found = _toolkit.Meek.meek(found, background_knowledge=known)
    return np.asarray((_bridge.from_causal_learn(found).adjacency != 0) & ~barred)


def _background(nodes: Sequence[Any], forbidden: Bools) -> Any:
    known = _toolkit.BackgroundKnowledge()
    for cause, effect in np.argwhere(forbidden):
        known.add_forbidden_by_node(nodes[cause], nodes[effect])
    return known
