"""Hidden causes as nodes, for toolkits that have no `<->`."""

from collections.abc import Collection

from mc2vae_plugin.graph import Graph


def confounders(graph: Graph, taken: Collection[str]) -> dict[str, tuple[str, str]]:
    """Name an unobserved parent for each `<->` pair, avoiding the names that are `taken`.

    One parent a pair identifies the same effects as one parent of many channels would.
    """
    named = {}
    for pair in graph.hidden_edges:
        name = f"hidden({pair[0]}, {pair[1]})"
        while name in taken or name in named:
            name += "'"
        named[name] = pair
    return named
