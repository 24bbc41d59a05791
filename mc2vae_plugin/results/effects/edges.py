"""The table of edges, and the curves of those that bend."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearEffects

_COLUMNS = ["source", "target", "directed", "weight", "oriented_by", "std_error", "curved"]
_NUMERIC = {"directed": bool, "weight": float, "std_error": float, "curved": bool}


def edge_table(
    graph: Graph,
    reasons: Mapping[tuple[str, str], str],
    method: str,
    effects: LinearEffects | CurvedEffects,
) -> pd.DataFrame:
    """Return a row an edge, arrows first. An arrow without a reason is credited to `method`."""
    place = {name: m for m, name in enumerate(graph.nodes)}
    arrows = graph.directed_edges
    rows = []
    for number, (source, target) in enumerate(arrows + graph.undirected_edges):
        directed = number < len(arrows)
        i, j = place[source], place[target]
        if effects.runs(j, i):  # an undirected edge has the weight of the way it was fitted
            i, j = j, i
        weight, std_error = _summarise(*effects.coefficients(i, j))
        reason = reasons.get((source, target), method) if directed else ""
        curved = isinstance(effects, CurvedEffects) and effects.bends(i, j)
        rows.append((source, target, directed, weight, reason, std_error, curved))
    return pd.DataFrame(rows, columns=_COLUMNS).astype(_NUMERIC)


def curve_table(effects: LinearEffects | CurvedEffects) -> pd.DataFrame:
    """Return points `(x, y)` along each curved mechanism, in latent standard deviations."""
    names, grid = effects.nodes.latent_names, np.linspace(-2.5, 2.5, 51)
    rows = []
    if isinstance(effects, CurvedEffects):
        for i, j in effects.bent.nonzero().tolist():
            points = zip(grid, effects.curve(i, j, grid), strict=True)
            rows += [(names[i], names[j], x, y) for x, y in points]
    return pd.DataFrame(rows, columns=["source", "target", "x", "y"])


def _summarise(weights: Floats, variances: Floats) -> tuple[float, float]:
    """Return a lone weight, or a block's largest singular value, with its standard error."""
    if weights.size == 1:
        return weights.item(), float(np.sqrt(variances.item()))
    left, values, right = np.linalg.svd(weights)
    return float(values[0]), float(np.sqrt(left[:, 0] ** 2 @ variances @ right[0] ** 2))
