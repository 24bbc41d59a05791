"""What a result says of a panel, and what it cannot."""

from typing import NoReturn

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.posterior import LINK_BAR
from mc2vae_plugin.panel.lagged import Lagged
from mc2vae_plugin.panel.whole_visits import Panel
from mc2vae_plugin.results.nodes import Nodes


def lagged_table(names: list[str], lagged: Lagged | None) -> pd.DataFrame:
    """Return the lagged effects that are likelier than not, with persistence last."""
    none = np.zeros((0, 0))
    lagged = lagged or Lagged(none, none, none, 0.0)
    pairs = np.argwhere(lagged.support > LINK_BAR)
    i, j = pairs[np.argsort(pairs[:, 0] == pairs[:, 1], kind="stable")].T
    labels = np.array(names, dtype=object)
    numbers = {name: getattr(lagged, name)[i, j] for name in ("weight", "std_error", "support")}
    return pd.DataFrame({"source": labels[i], "target": labels[j], **numbers})


def with_arms(graph: Graph, nodes: Nodes, panel: Panel) -> Nodes:
    """Return the nodes of whole visits, in which a randomised arm acts on all that changes."""
    member, arms = nodes.require_member(), panel.arm_effects
    graph = Graph(graph.nodes, graph.adjacency | arms, graph.hidden)
    return Nodes(graph, tuple(np.bincount(nodes.owner)), member._replace(dag=member.dag | arms))


def refuse_trait(name: str) -> NoReturn:
    """Raise, as nothing separates this cause from the subjects' other lasting traits."""
    raise InputError(
        f"{name!r} does not change between visits, so its effects cannot be told from those of "
        "the subjects' other lasting traits. If it was randomised, say so in the knowledge. "
        "Otherwise fit with groups= in place of time=, which compares subjects."
    )
