"""The graphs that wait to be expanded, and how far each is from all that have been."""

import math

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints


class Frontier:
    """Graphs over `nodes` nodes, numbered as they are added."""

    def __init__(self, nodes: int) -> None:
        self._fresh: list[Ints] = []
        self._graphs = np.empty((0, nodes**2), dtype=np.int8)
        self._nearest, self._distances = np.empty(0, dtype=int), np.empty(0)
        #: Each expanded graph, with the best change in score that a move promised for each pair.
        self._expanded: list[tuple[Ints, Floats]] = []

    def add(self, graph: Ints) -> None:
        """Let a graph wait."""
        self._fresh.append(graph.ravel())

    def distances(self) -> Floats:
        """Return in how many entries each graph differs from the nearest expanded one."""
        if count := len(self._fresh):
            first = len(self._graphs)
            self._graphs = np.vstack([self._graphs, self._fresh])
            self._nearest = np.append(self._nearest, np.zeros(count, dtype=int))
            self._distances = np.append(self._distances, np.full(count, self._graphs.shape[1]))
            self._fresh.clear()
            for number in range(len(self._expanded)):
                self._approach(number, first)
        return self._distances

    def expand(self, at: int) -> Floats:
        """Mark a graph as expanded, and return its outlook, for `moves.propose` to fill in.

        Away from where it differs from the nearest expanded graph, moves promise what they did.
        """
        graph = self._graphs[at].reshape(math.isqrt(self._graphs.shape[1]), -1)
        outlook = np.full(graph.shape, -math.inf)
        if self._expanded:
            other, known = self._expanded[self._nearest[at]]
            differs = (graph != other).any(axis=0)
            outlook = np.where(differs | differs[:, None], outlook, known)
        self._expanded.append((graph.copy(), outlook))
        self._approach(len(self._expanded) - 1, 0)
        return outlook

    def _approach(self, number: int, first: int) -> None:
        differing = (self._graphs[first:] != self._expanded[number][0].ravel()).sum(axis=1)
        closer = np.flatnonzero(differing < self._distances[first:])
        self._nearest[first + closer], self._distances[first + closer] = number, differing[closer]
