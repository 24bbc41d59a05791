"""The graphs that wait to be expanded, and how far each is from all that have been."""

import math

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints


class Frontier:
    """Graphs, numbered as they are added. Each is kept as the bits of an integer."""

    def __init__(self) -> None:
        self._bits: list[int] = []
        #: In how many bits each graph differs from the nearest expanded one.
        self.distances: list[float] = []
        #: Each expanded graph, with the best change in score that a move promised for each pair.
        self._expanded: dict[int, tuple[Ints, Floats]] = {}

    def add(self, graph: Ints) -> None:
        """Let a graph wait."""
        self._bits.append(bits := int.from_bytes(graph.tobytes()))
        distances = [(bits ^ other).bit_count() for other in self._expanded]
        self.distances.append(min(distances, default=graph.size))

    def expand(self, at: int, graph: Ints) -> Floats:
        """Mark a graph as expanded, and return its outlook, for its neighbourhood to fill in.

        Away from where it differs from the nearest expanded graph, moves promise what they did.
        """
        bits, outlook = self._bits[at], np.full(graph.shape, -math.inf)
        if self._expanded:
            other, known = self._expanded[min(self._expanded, key=lambda x: (x ^ bits).bit_count())]
            differs = (graph != other).any(axis=0)
            outlook = np.where(differs | differs[:, None], outlook, known)
        self._expanded[bits] = graph, outlook
        distances = [(bits ^ other).bit_count() for other in self._bits]
        self.distances = list(map(min, self.distances, distances))
        return outlook
