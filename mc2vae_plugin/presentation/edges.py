"""The edges as every output shows them: with their marks and form, and a hidden cause once."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.posterior import LINK_BAR

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis


class HiddenGroup(NamedTuple):
    """Three or more channels of which most pairs share a hidden cause."""

    channels: list[str]
    #: How many of their pairs do, and those pairs' mean support; NaN if there are no supports.
    pairs: int
    support: float
    #: The weights of those that are drawn `<->`.
    correlations: Floats


def shown_edges(result: "Analysis") -> tuple[pd.DataFrame, list[HiddenGroup]]:
    """Split `result.edges` into those shown one by one and those shown as a group.

    Each row gains `symbol`, `form` and, if there are supports, `reverse_support`.
    """
    graph, edges = result.graph, result.edges
    ends = list(zip(edges["source"], edges["target"], strict=True))
    edges = edges.assign(symbol=[graph.symbol(*pair) for pair in ends], form=_forms(result))
    place = pd.Index(graph.nodes).get_indexer
    sources, targets = place(pd.Index(edges["source"])), place(pd.Index(edges["target"]))
    if "direction_support" in edges:
        edges["reverse_support"] = support_matrix(result, "direction_support")[targets, sources]
    single, groups = np.ones(len(edges), dtype=bool), []
    shared = confounded(result)
    supports = support_matrix(result, "hidden_support") if "support" in edges else shared * np.nan
    for members in dense_groups(shared):
        inside = np.isin(sources, members) & np.isin(targets, members)
        inside &= single & graph.hidden[sources, targets]
        block = np.ix_(members, members)
        names, among = [graph.nodes[m] for m in members], supports[block][shared[block]]
        weights = edges["weight"][inside].dropna().to_numpy(float)
        groups.append(HiddenGroup(names, len(among) // 2, float(among.mean()), weights))
        single &= ~inside
    return edges[single], groups


def confounded(result: "Analysis") -> Bools:
    """`[i, j]`: whether a hidden cause is likely. A graph shows none beside an arrow."""
    return result.graph.hidden | (support_matrix(result, "hidden_support") > LINK_BAR)


def support_matrix(result: "Analysis", column: str) -> Floats:
    """Return a column of `result.pairs` as `[source, target]`, with NaN on the diagonal."""
    nodes = result.graph.nodes
    matrix = result.pairs.pivot(index="source", columns="target", values=column)
    return matrix.reindex(index=nodes, columns=nodes).to_numpy(float)


def dense_groups(joined: Bools) -> Iterator[Ints]:
    """Yield sets of three or more nodes, each of which was joined to most of those before it.

    Cliques would not do: one weak pair among nine channels would split them into two of eight.
    """
    left = joined.copy()
    for seed in np.argsort(-joined.sum(axis=0), kind="stable"):
        members = [int(seed)]
        while True:
            links = left[members].sum(axis=0)
            links[members] = 0
            best = int(np.lexsort((left.sum(axis=0), links))[-1])
            if 2 * links[best] <= len(members):
                break
            members.append(best)
        if len(members) > 2:
            left[np.ix_(members, members)] = False
            yield np.sort(members)


def _forms(result: "Analysis") -> list[str]:
    """Say of each edge whether it is positive or negative, or why it has no sign."""
    sizes = result.fit.moments.sizes if result.fit.moments else ()
    blocks = {name for name, size in zip(result.graph.nodes, sizes, strict=False) if size > 1}
    forms = []
    for edge in result.edges.to_dict("records"):
        if edge["curved"]:
            forms.append("curved")
        elif blocks & {edge["source"], edge["target"]}:
            forms.append("several latents")
        else:
            forms.append("negative" if edge["weight"] < 0 else "positive")
    return forms
