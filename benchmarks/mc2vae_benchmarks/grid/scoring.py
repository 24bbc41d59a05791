"""Score what a method found against what is known."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from mc2vae_benchmarks.scenarios.dataset import Reference
from mc2vae_plugin import metrics
from mc2vae_plugin.graph import Graph


def score(
    method: str, graph: Graph, latents: pd.DataFrame, reference: Reference | None
) -> dict[str, float]:
    """Return the metrics that `reference` allows."""
    scores: dict[str, float] = {"edges": int(np.count_nonzero(graph.marks)) // 2}
    if reference is None:
        return scores
    scores |= asdict(metrics.check_claims(graph, reference.truth))
    if (truth := reference.graph) is None:
        return scores
    if reference.as_cpdag:
        truth = metrics.equivalence_class(truth)
        # A baseline that must return a DAG is not charged for arrows that it had to guess.
        # Ours claims evidence for each arrow, and is charged.
        graph = graph if method == "mc2vae" else metrics.equivalence_class(graph)
    if reference.unspecified_among:
        graph, truth = (_without_pairs(g, reference.unspecified_among) for g in (graph, truth))
    else:
        scores["adjustment_distance"] = metrics.adjustment_distance(graph, truth)
    if reference.latents is not None:
        scores["latent_recovery"] = metrics.latent_recovery(latents, reference.latents).mean()
    scores["unorientable"] = len(truth.undirected_edges)
    return scores | asdict(metrics.compare(graph, truth))


def score_lagged(edges: pd.DataFrame | None, reference: Reference | None) -> dict[str, float]:
    """Count the true and the false among a result's `lagged_edges`. Persistence is neither."""
    if edges is None or reference is None or reference.lagged_edges is None:
        return {}
    found = {(a, b) for a, b in zip(edges["source"], edges["target"], strict=True) if a != b}
    true = reference.lagged_edges
    return {"lagged_found": len(found & true), "lagged_false": len(found - true)}


def _without_pairs(graph: Graph, among: tuple[str, ...]) -> Graph:
    inside = np.isin(graph.nodes, among)
    return Graph(graph.nodes, graph.adjacency * ~np.outer(inside, inside))
