"""Pairs of channels that the graph describes badly, judged on the latents' free covariance."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.results.effects.linear import LinearWeights

#: Each check raises a false alarm in about this share of sound studies, or fewer.
FALSE_ALARMS = 0.01
_MOST_LISTED = 50


class Pair(NamedTuple):
    """One row of a table of pairs."""

    first: str
    second: str
    correlation: float
    p_value: float
    flagged: bool


def pair_table(pairs: list[Pair]) -> pd.DataFrame:
    """Return the table of these pairs, flagged ones first and then by size."""
    ordered = sorted(pairs, key=lambda pair: (not pair.flagged, -abs(pair.correlation)))
    table = pd.DataFrame(ordered[:_MOST_LISTED], columns=list(Pair._fields))
    return table.astype({"correlation": float, "p_value": float, "flagged": bool})


def misfit(linear: LinearWeights, tested: Bools) -> list[Pair]:
    """Test what the graph claims of `tested` pairs without an edge: independent, given parents."""
    nodes, member = linear.nodes, linear.nodes.require_member()
    dag = member.dag
    release = np.eye(len(nodes.owner)) - linear.estimate.weights
    noise = release.T @ linear.regression.covariance @ release
    spread = np.sqrt(np.maximum(noise.diagonal(), 1e-12))
    strain = np.zeros(dag.shape)
    np.maximum.at(
        strain, np.ix_(nodes.owner, nodes.owner), np.abs(noise / spread / spread[:, None])
    )
    # Parents do not screen off a channel that has a hidden cause from that cause's other effects.
    tied = descendants(member.hidden)
    exposed = tied @ (dag | np.eye(len(dag), dtype=bool))
    apart = np.argwhere(np.triu(~(dag | dag.T | exposed | exposed.T) & np.outer(tested, tested), 1))
    # A large graph has too many pairs to test, so those whose noises correlate most go first.
    chosen = apart[np.argsort(-strain[tuple(apart.T)], kind="stable")[: 4 * _MOST_LISTED]]
    pairs = []
    for a, b in chosen.tolist():
        blocks = map(nodes.latents_of, (a, b, dag[:, a] | dag[:, b]))
        correlation, p = linear.regression.dependence(*blocks)
        flagged = p * len(apart) < FALSE_ALARMS and abs(correlation) > 0.05
        pairs.append(Pair(nodes.names[a], nodes.names[b], correlation, p, flagged))
    return pairs
