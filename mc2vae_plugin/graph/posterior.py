"""Weighted graphs, the supports that they give each pair, and the one graph that is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.graph.graph import Graph

#: A link, or a hidden cause, is drawn if it is likelier than not.
LINK_BAR = 0.5
#: An arrow needs more, as a wrong arrow does more harm than a withheld one.
ARROW_BAR = 0.6


class Supports(NamedTuple):
    """Shares of the posterior, (M, M); `[i, j]` speaks of channels i and j."""

    #: They are linked in any way.
    link: Floats
    #: The data compel i -> j.
    direction: Floats
    #: They share a hidden cause.
    hidden: Floats

    def draw(self, nodes: Sequence[str], forbidden: Bools) -> Graph:
        """Return the graph of the links, arrows and hidden causes whose support passes the bar.

        A link that is not put down to a hidden cause points the one way that is not `forbidden`.
        """
        links = (self.link > LINK_BAR) & ~(forbidden & forbidden.T)
        hidden = links & (self.hidden > LINK_BAR)
        known = links & ~hidden & forbidden.T
        arrows = (self.direction > ARROW_BAR) | known
        # Majorities can go round in a circle, although no single graph does.
        while (on_cycle := arrows & descendants(arrows).T).any():
            doubt = np.where(on_cycle, self.direction + known, np.inf)
            arrows &= doubt > doubt.min()
        return Graph(nodes, links & ~arrows.T, hidden & ~arrows & ~arrows.T)


@dataclass(frozen=True, eq=False)
class GraphPosterior:
    """K classes of graphs over M channels that the data cannot tell apart, likeliest first."""

    #: They sum to 1: (K,).
    weights: Floats
    #: `[k, i, j]` alone is an arrow that the whole class has; with `[k, j, i]`, a direct edge that
    #: may run either way: (K, M, M).
    patterns: Bools
    #: The pairs that have a hidden cause of their own: (K, M, M).
    confounded: Bools
    #: The children of a hidden cause of many channels: (K, M).
    siblings: Bools

    @classmethod
    def certain(cls, graph: Graph) -> "GraphPosterior":
        """Return the posterior that holds just this graph, as a baseline's does."""
        direct = (graph.adjacency != 0) & ~graph.hidden
        return cls(np.ones(1), direct[None], graph.hidden[None], np.zeros((1, len(direct)), bool))

    @classmethod
    def mix(
        cls, parts: Sequence["GraphPosterior"], shares: Floats | None = None
    ) -> "GraphPosterior":
        """Return the average of several posteriors, by default in equal shares."""
        shares = np.full(len(parts), 1 / len(parts)) if shares is None else shares
        weights = np.concatenate([part.weights * x for part, x in zip(parts, shares, strict=True)])
        names = ("patterns", "confounded", "siblings")
        arrays = [np.concatenate([getattr(part, name) for part in parts]) for name in names]
        packed = np.hstack([np.packbits(x.reshape(len(x), -1), axis=1) for x in arrays])
        _, first, same = np.unique(packed, axis=0, return_index=True, return_inverse=True)
        totals = np.bincount(same.ravel(), weights).astype(float)
        order = np.argsort(-totals, kind="stable")
        return cls(totals[order], *(x[first[order]] for x in arrays))

    def probability(self, claims: Bools) -> Floats:
        """Return the share of the posterior in which each claim, (K, ...), holds."""
        return np.asarray(np.einsum("k,k...->...", self.weights, claims).clip(0, 1))

    @property
    def hidden(self) -> Bools:
        """The pairs that share a hidden cause of either kind: (K, M, M)."""
        apart = ~np.eye(self.siblings.shape[1], dtype=bool)
        return self.confounded | (self.siblings[:, :, None] & self.siblings[:, None] & apart)

    @property
    def links(self) -> Bools:
        """The pairs that are linked in any way: (K, M, M)."""
        return self.patterns | self.patterns.swapaxes(1, 2) | self.hidden

    @cached_property
    def supports(self) -> Supports:
        """Each pair's supports."""
        claims = (self.links, self.patterns & ~self.patterns.swapaxes(1, 2), self.hidden)
        return Supports(*map(self.probability, claims))
