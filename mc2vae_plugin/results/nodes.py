"""The graph's nodes and the latents that each of them owns."""

import numpy as np

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import NotIdentifiedError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import propagate
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.spelling import unknown_name


class Nodes:
    """Node m of `graph` owns `sizes[m]` consecutive latents, named `name`, `name.2`, ...

    `member` is the directed graph that the method fitted, if it names one.
    """

    def __init__(self, graph: Graph, sizes: tuple[int, ...], member: Member | None = None) -> None:
        self.names = list(graph.nodes)
        #: The node of each latent, (D,).
        self.owner: Ints = np.repeat(np.arange(len(sizes)), sizes)
        self.latent_names = _name_latents(self.names, sizes)
        drawn = GraphPosterior.certain(graph)
        #: One directed graph that stands for `graph`. A toolkit's output may have none.
        self.member = member or Member.of_class(drawn, 0)
        #: The direct edges. A method that names a member has withheld its arrows on purpose.
        self.marks: Bools = drawn.patterns[0] if member else self.closed(drawn.patterns[0])
        self.hidden = graph.hidden

    def closed(self, marks: Bools) -> Bools:
        """Return a pattern with every arrow that its other arrows imply."""
        return propagate(np.ascontiguousarray(marks)) if self.member else marks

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

    def require_member(self) -> Member:
        """Return `member`, or explain why the graph cannot answer causal questions."""
        if self.member is None:
            raise NotIdentifiedError(
                "This graph has a cycle, or undirected edges that cannot be directed without a "
                "cycle or a new collider, so it defines no effects. Use another method, such as "
                "'mc2vae'."
            )
        return self.member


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
