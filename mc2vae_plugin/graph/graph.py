"""The graph that every method returns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mc2vae_plugin.errors import InputError

if TYPE_CHECKING:
    import networkx as nx


class Graph:
    """Named nodes with directed and undirected edges.

    `adjacency[i, j] = 1` means i -> j, and an undirected edge sets both entries. Cycles can be
    represented, because some toolkits return them.
    """

    def __init__(self, nodes: Iterable[str], adjacency: ArrayLike) -> None:
        self.nodes = list(nodes)
        self.adjacency = (np.asarray(adjacency) != 0).astype(np.int64)
        size = len(self.nodes)
        if self.adjacency.shape != (size, size) or len(set(self.nodes)) != size:
            raise InputError(
                f"A graph needs distinct names and a square matrix to match, but got {size} "
                f"names ({len(set(self.nodes))} distinct) and shape {self.adjacency.shape}."
            )

    @property
    def directed_edges(self) -> list[tuple[str, str]]:
        """Each arrow as (cause, effect)."""
        return self._named(self.adjacency > self.adjacency.T)

    @property
    def undirected_edges(self) -> list[tuple[str, str]]:
        """Each undirected edge once, in node order."""
        return self._named(np.triu(self.adjacency & self.adjacency.T, 1))

    def to_networkx(self) -> "nx.DiGraph[str]":
        """Return a `DiGraph` whose arcs carry `directed`; an undirected edge is two arcs."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.directed_edges, directed=True)
        for a, b in self.undirected_edges:
            graph.add_edges_from([(a, b), (b, a)], directed=False)
        return graph

    def _named(self, mask: ArrayLike) -> list[tuple[str, str]]:
        return [(self.nodes[i], self.nodes[j]) for i, j in np.argwhere(mask)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return self.nodes == other.nodes and np.array_equal(self.adjacency, other.adjacency)

    def __repr__(self) -> str:
        edges = [f"{a} -> {b}" for a, b in self.directed_edges]
        edges += [f"{a} -- {b}" for a, b in self.undirected_edges]
        return f"Graph({len(self.nodes)} nodes: {', '.join(edges) or 'no edges'})"
