"""The graph that every method returns."""

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import InputError

if TYPE_CHECKING:
    import networkx as nx


class Mark(IntEnum):
    """What an edge looks like at one of its ends. A circle may be a tail or an arrowhead."""

    NONE = 0
    TAIL = 1
    ARROW = 2
    CIRCLE = 3


class Graph:
    """Named nodes, and edges with a mark at each end: `marks[i, j]` is the one at j.

    `adjacency[i, j] = 1` alone means i -> j. Every other kind of edge sets both entries, and
    `hidden` says which of those are `<->`. Cycles can be held, as some toolkits return them.
    """

    def __init__(
        self, nodes: Iterable[str], adjacency: ArrayLike, hidden: ArrayLike | None = None
    ) -> None:
        self.nodes = list(nodes)
        arcs, size = np.asarray(adjacency) != 0, len(self.nodes)
        if arcs.shape != (size, size) or len(set(self.nodes)) != size:
            raise InputError(
                f"A graph needs distinct names and a square matrix to match, but got {size} "
                f"names ({len(set(self.nodes))} distinct) and shape {arcs.shape}."
            )
        confounded = np.zeros_like(arcs) if hidden is None else np.asarray(hidden) != 0
        heads = (arcs & ~arcs.T) | confounded | confounded.T
        self.marks: Ints = np.select([heads, arcs | arcs.T], [Mark.ARROW, Mark.TAIL], Mark.NONE)

    @classmethod
    def from_marks(cls, nodes: Iterable[str], marks: ArrayLike) -> "Graph":
        """Return the graph with these `Mark`s, such as FCI's partial ancestral graph."""
        graph = cls(nodes, marks)
        graph.marks = np.array(marks, dtype=np.int64)
        joined = graph.marks != Mark.NONE
        if not np.isin(graph.marks, list(Mark)).all() or (joined != joined.T).any():
            raise InputError("Every edge needs a tail, an arrowhead or a circle at both its ends.")
        return graph

    @property
    def arrows(self) -> Bools:
        """`[i, j]`: whether the edge is i -> j."""
        return np.asarray((self.marks == Mark.ARROW) & (self.marks.T == Mark.TAIL))

    @property
    def hidden(self) -> Bools:
        """`[i, j]`: whether the edge is i <-> j."""
        return np.asarray((self.marks == Mark.ARROW) & (self.marks.T == Mark.ARROW))

    @property
    def adjacency(self) -> Ints:
        """`[i, j] = 1` if i and j are joined by anything but the arrow j -> i."""
        return np.asarray((self.marks != Mark.NONE) & ~self.arrows.T, dtype=np.int64)

    @property
    def directed_edges(self) -> list[tuple[str, str]]:
        """Each arrow as (cause, effect)."""
        return self._named(self.arrows)

    @property
    def undirected_edges(self) -> list[tuple[str, str]]:
        """Each edge that is neither an arrow nor `<->`, once, in node order."""
        adjacency = self.adjacency != 0
        return self._named(np.triu(adjacency & adjacency.T & ~self.hidden, 1))

    @property
    def hidden_edges(self) -> list[tuple[str, str]]:
        """Each pair that a hidden cause links, once, in node order."""
        return self._named(np.triu(self.hidden, 1))

    def symbol(self, first: str, second: str) -> str:
        """Return the edge between two nodes as text, such as `->`, `--`, `<->` or `o->`."""
        i, j = self.nodes.index(first), self.nodes.index(second)
        if self.marks[i, j] == Mark.NONE:
            return ""
        left, right = ("", "", "<", "o")[self.marks[j, i]], ("", "", ">", "o")[self.marks[i, j]]
        return f"{left}-{right}" if left or right else "--"

    def to_networkx(self) -> "nx.DiGraph[str]":
        """Return a `DiGraph` whose arcs carry `directed`. Any edge but an arrow is two arcs.

        The arcs of `<->` also carry `hidden=True`.
        """
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.directed_edges, directed=True)
        for a, b in self.undirected_edges:
            graph.add_edges_from([(a, b), (b, a)], directed=False)
        for a, b in self.hidden_edges:
            graph.add_edges_from([(a, b), (b, a)], directed=False, hidden=True)
        return graph

    def _named(self, mask: ArrayLike) -> list[tuple[str, str]]:
        return [(self.nodes[i], self.nodes[j]) for i, j in np.argwhere(mask)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return self.nodes == other.nodes and np.array_equal(self.marks, other.marks)

    def __repr__(self) -> str:
        pairs = [*self.directed_edges, *self.undirected_edges, *self.hidden_edges]
        edges = [f"{a} {self.symbol(a, b)} {b}" for a, b in pairs]
        return f"Graph({len(self.nodes)} nodes: {', '.join(edges) or 'no edges'})"
