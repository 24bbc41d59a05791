"""The supports of pairs of channels, as tables."""

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.posterior import Supports

#: An absent edge is a near miss, and a drawn one is contested, if this share speaks for the other
#: reading.
NOTABLE = 0.1
_COLUMNS = ("support", "direction_support", "hidden_support")


def with_supports(table: pd.DataFrame, graph: Graph, supports: Supports) -> pd.DataFrame:
    """Return a table of `source` and `target` with their three supports."""
    places = pd.Index(graph.nodes).get_indexer
    pairs = places(pd.Index(table["source"])), places(pd.Index(table["target"]))
    return table.assign(**{name: x[pairs] for name, x in zip(_COLUMNS, supports, strict=True)})


def pair_table(graph: Graph, supports: Supports, chosen: Bools | None = None) -> pd.DataFrame:
    """Return a row for each ordered pair that is `chosen`, by default all."""
    names = np.array(graph.nodes, dtype=object)
    pairs: tuple[Ints, ...] = np.nonzero(
        ~np.eye(len(names), dtype=bool) if chosen is None else chosen
    )
    shares = {name: x[pairs] for name, x in zip(_COLUMNS, supports, strict=True)}
    return pd.DataFrame({"source": names[pairs[0]], "target": names[pairs[1]], **shares})


def near_misses(graph: Graph, supports: Supports) -> pd.DataFrame:
    """Return the absent edges with notable support, each in its likelier direction."""
    forward, first = supports.direction, np.triu(np.ones(graph.marks.shape, dtype=bool), 1)
    likelier = (forward > forward.T) | ((forward == forward.T) & first)
    table = pair_table(graph, supports, likelier & (graph.marks == 0) & (supports.link >= NOTABLE))
    return table.sort_values("support", ascending=False, kind="stable", ignore_index=True)


def contested(graph: Graph, supports: Supports) -> pd.DataFrame:
    """Return the drawn edges that a notable share of the posterior lacks or reverses."""
    arrows = graph.arrows
    absent, reverse = 1 - supports.link, supports.direction.T * arrows
    drawn = arrows | np.triu((graph.marks != 0) & ~arrows.T)
    chosen = drawn & (np.maximum(absent, reverse) >= NOTABLE)
    table = pair_table(graph, supports, chosen)
    table.insert(2, "directed", arrows[chosen])
    table.insert(3, "in_rival", np.where(reverse > absent, "reversed", "absent")[chosen])
    return table
