"""The graph's nodes and the latents that each of them owns."""

import numpy as np

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import NotIdentifiedError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import descendants, extend, propagate
from mc2vae_plugin.spelling import unknown_name


class Nodes:
    """Node m of `graph` owns `sizes[m]` consecutive latents, named `name`, `name.2`, ...

    `links` (D, D) says which latent acts on which in the method's own model, if it has one.
    """

    def __init__(self, graph: Graph, sizes: tuple[int, ...], links: Bools | None = None) -> None:
        self.names = list(graph.nodes)
        #: The node of each latent, (D,).
        self.owner: Ints = np.repeat(np.arange(len(sizes)), sizes)
        self.latent_names = _name_latents(self.names, sizes)
        marks = graph.adjacency != 0
        #: One DAG that the graph stands for. A toolkit's output may stand for none.
        self.dag: Bools | None = extend(marks)
        #: The graph with every arrow that its other arrows imply.
        self.marks: Bools = marks if self.dag is None else propagate(marks)
        if links is not None:
            # Where a fragile collider was withheld, only the model knows the DAG that fits best.
            fitted = np.zeros_like(marks)
            np.logical_or.at(fitted, np.ix_(self.owner, self.owner), links)
            same_edges = np.array_equal(fitted | fitted.T, marks | marks.T)
            if same_edges and (fitted <= self.marks).all() and not descendants(fitted).trace():
                self.dag = fitted

    def place(self, latent: object, where: str) -> int:
        """Return the position of the latent of this name."""
        if str(latent) not in self.latent_names:
            raise unknown_name("channel or latent", latent, self.latent_names, where)
        return self.latent_names.index(str(latent))

    def latents_of(self, nodes: Bools | int) -> Ints:
        """Return the positions of the latents of one node, or of those that a mask selects."""
        return np.flatnonzero(
            nodes[self.owner] if isinstance(nodes, np.ndarray) else self.owner == nodes
        )

    def spread(self, pairs: Bools) -> Bools:
        """Turn a mask over pairs of nodes into one over pairs of their latents."""
        return np.asarray(pairs[np.ix_(self.owner, self.owner)])

    def block(self, first: int, second: int) -> tuple[Ints, ...]:
        """Return the index of two nodes' block in a matrix over latents."""
        return np.ix_(self.latents_of(first), self.latents_of(second))

    def adjustment(self, latent: int, parents: Bools) -> Ints:
        """Return what blocks every back door from a latent: `parents` and the rest of its block."""
        chosen = parents[self.owner] | (self.owner == self.owner[latent])
        chosen[latent] = False
        return np.flatnonzero(chosen)

    def undirected_neighbours(self, node: int) -> Ints:
        """Return the nodes joined to `node` by an undirected edge."""
        return np.flatnonzero(self.marks[node] & self.marks[:, node])

    def require_dag(self) -> Bools:
        """Return `dag`, or explain why the graph cannot answer causal questions."""
        if self.dag is None:
            raise NotIdentifiedError(
                "This graph has a cycle, or undirected edges that cannot be directed without a "
                "cycle or a new collider, so it defines no effects. Use another method, such as "
                "'mc2vae'."
            )
        return self.dag


def _name_latents(names: list[str], sizes: tuple[int, ...]) -> list[str]:
    taken, result = set(names), []
    for name, size in zip(names, sizes, strict=True):
        result.append(name)
        for number in range(2, size + 1):
            label = f"{name}.{number}"
            while label in taken:  # another channel is really called "name.2"
                label += "'"
            taken.add(label)
            result.append(label)
    return result
