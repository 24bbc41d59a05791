"""Edges on which the graphs that fit almost as well disagree."""

import numpy as np
import pandas as pd

from mc2vae_plugin.methods.contract import Fit


def contested_edges(fit: Fit) -> pd.DataFrame:
    """Return each edge that a rival drops or reverses, those of the likeliest rival first.

    A rival that adds an edge, or leaves an arrow undirected, contradicts nothing that is drawn.
    """
    names, marks = fit.graph.nodes, fit.graph.adjacency != 0
    arrows = marks & ~marks.T
    edges = arrows | np.triu(marks & marks.T)
    found: dict[tuple[str, str], tuple[bool, str]] = {}
    for rival in fit.rivals:
        theirs = rival.adjacency != 0
        for i, j in np.argwhere(edges & ~theirs & (arrows | ~theirs.T)):
            verdict = "reversed" if theirs[j, i] else "absent"
            found.setdefault((names[i], names[j]), (arrows[i, j], verdict))
    rows = [(*pair, *finding) for pair, finding in found.items()]
    table = pd.DataFrame(rows, columns=["source", "target", "directed", "in_rival"])
    return table.astype({"directed": bool})
