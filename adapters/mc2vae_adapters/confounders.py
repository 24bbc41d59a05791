"""Hidden causes as nodes, for toolkits that have no `<->`."""

from typing import TYPE_CHECKING

import numpy as np

from mc2vae_plugin.presentation.edges import confounded

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result


def confounders(result: "Result") -> dict[str, tuple[str, str]]:
    """Name an unobserved parent for each pair with a likely hidden cause.

    One parent a pair identifies the same effects as one parent of many channels would.
    """
    nodes = result.graph.nodes
    named: dict[str, tuple[str, str]] = {}
    for i, j in np.argwhere(np.triu(confounded(result))):
        name = f"hidden({nodes[i]}, {nodes[j]})"
        while name in result.latents or name in named:
            name += "'"
        named[name] = nodes[i], nodes[j]
    return named
