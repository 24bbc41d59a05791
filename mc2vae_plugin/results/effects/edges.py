"""The table of edges, and the curves of those that bend."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearWeights

_COLUMNS = [
    "source",
    "target",
    "directed",
    "weight",
    "oriented_by",
    "std_error",
    "curved",
    "hidden",
]
_NUMERIC = {"directed": bool, "weight": float, "std_error": float, "curved": bool, "hidden": bool}


def edge_table(
    graph: Graph,
    reasons: Mapping[tuple[str, str], str],
    method: str,
    linear: LinearWeights,
    curves: CurvedEffects | None,
) -> pd.DataFrame:
    """Return a row an edge, arrows first. An arrow without a reason is credited to `method`."""
    place, member = {name: m for m, name in enumerate(graph.nodes)}, linear.nodes.member
    arrows, rows = graph.arrows, []
    for source, target in graph.directed_edges + graph.undirected_edges + graph.hidden_edges:
        i, j = place[source], place[target]
        directed, hidden = arrows[i, j], linear.nodes.hidden[i, j]
        if (
            member and member.dag[j, i]
        ):  # an undirected edge has the weight of the way it was fitted
            i, j = j, i
        estimate = linear.confounding if hidden else (curves or linear).coefficients
        weights, variances = estimate(i, j)
        inflation = linear.inflation.total if hidden else linear.inflation.direct
        weight, std_error = _summarise(weights, variances * inflation[linear.nodes.block(i, j)])
        reason = reasons.get((source, target), method) if directed else ""
        curved = bool(curves and curves.bends(i, j))
        rows.append((source, target, directed, weight, reason, std_error, curved, hidden))
    return pd.DataFrame(rows, columns=_COLUMNS).astype(_NUMERIC)


def curve_table(curves: CurvedEffects | None) -> pd.DataFrame:
    """Return points `(x, y)` along each curved mechanism, in latent standard deviations."""
    grid, rows = np.linspace(-2.5, 2.5, 51), []
    if curves:
        names = curves.nodes.latent_names
        for i, j in curves.bent.nonzero().tolist():
            points = zip(grid, curves.curve(i, j, grid), strict=True)
            rows += [(names[i], names[j], x, y) for x, y in points]
    return pd.DataFrame(rows, columns=["source", "target", "x", "y"])


def _summarise(weights: Floats, variances: Floats) -> tuple[float, float]:
    """Return a lone weight, or a block's largest singular value, with its standard error."""
    if weights.size == 1:
        return weights.item(), float(np.sqrt(variances.item()))
    left, values, right = np.linalg.svd(weights)
    return float(values[0]), float(np.sqrt(left[:, 0] ** 2 @ variances @ right[0] ** 2))
