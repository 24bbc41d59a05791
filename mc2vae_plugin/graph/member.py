"""One fully directed graph that stands for a drawn graph, as weights and simulations need."""

from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.graph.equivalence import descendants, extend
from mc2vae_plugin.graph.graph import Graph
from mc2vae_plugin.graph.posterior import GraphPosterior


class Member(NamedTuple):
    """A DAG over M channels, with its hidden causes."""

    dag: Bools  # (M, M)
    #: The pairs that have a hidden cause of their own: (M, M).
    confounded: Bools
    #: The children of a hidden cause of many channels: (M,).
    siblings: Bools

    @classmethod
    def plain(cls, dag: Bools) -> "Member":
        """Return a DAG without hidden causes."""
        return cls(dag, np.zeros_like(dag), np.zeros(len(dag), dtype=bool))

    @classmethod
    def of_class(cls, posterior: GraphPosterior, k: int) -> "Member | None":
        """Return a member of the k-th class. A toolkit's graph may have none."""
        dag = extend(posterior.patterns[k])
        return None if dag is None else cls(dag, posterior.confounded[k], posterior.siblings[k])

    @classmethod
    def closest(cls, graph: Graph, posterior: GraphPosterior) -> "Member":
        """Return the member with the graph's edges, directed as in the class most like it."""
        links, patterns = graph.marks != 0, posterior.patterns
        hidden, direct = posterior.hidden, patterns | patterns.swapaxes(1, 2)
        differences = ((direct | hidden) != links) | (graph.arrows & ~patterns)
        differences |= np.where(graph.hidden, ~hidden, links & ~direct)
        k = int(np.argmin(differences.sum(axis=(1, 2))))  # the first of equals is the likeliest
        likest = extend(patterns[k])
        rank = _ranks(graph.arrows, patterns[k] & ~patterns[k].T if likest is None else likest)
        siblings = posterior.siblings[k]
        shared = np.outer(siblings, siblings) & ~np.eye(len(links), dtype=bool)
        if (shared & ~links).any() or not (shared & graph.hidden).any():
            siblings, shared = np.zeros_like(siblings), np.zeros_like(shared)
        joined = links & (~graph.hidden | (shared & direct[k]))
        return cls(joined & (rank[:, None] < rank), graph.hidden & ~shared, siblings)

    @property
    def hidden(self) -> Bools:
        """The pairs that share a hidden cause of either kind, (M, M)."""
        shared = np.outer(self.siblings, self.siblings) & ~np.eye(len(self.dag), dtype=bool)
        return self.confounded | shared


def _ranks(arrows: Bools, wishes: Bools) -> Ints:
    """Return the nodes' places in an order that follows `arrows`, and `wishes` where it can."""
    reach = descendants(arrows | wishes)
    if reach.diagonal().any():
        wishes = wishes & ~reach.T
    before = {j: np.flatnonzero(column).tolist() for j, column in enumerate((arrows | wishes).T)}
    return np.argsort(list(TopologicalSorter(before).static_order()))
