"""The class of graphs that give the same distributions as a graph, and how many they are."""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.graph.equivalence import propagate
from mc2vae_plugin.kernels import in_place
from mc2vae_plugin.structure.parameters import ARROW, HIDDEN


def classify(graph: Ints, settled: Bools) -> tuple[Ints, float]:
    """Return the graph with ARROW both ways where an arrow could turn, and the log of the count.

    The arrows that are `settled` cannot turn.
    """
    marks, pattern = np.zeros(graph.shape, bool), graph.copy()
    _mark(graph, settled, marks)
    return pattern, _loosen(pattern, propagate(marks), np.arange(len(graph)))


@in_place
def _mark(graph: Ints, settled: Bools, marks: Bools) -> None:
    """Mark each arrow both ways, unless it is settled or part of a collider.

    An arrow at a channel with a hidden cause is part of a collider, or follows from one.
    """
    for i in range(len(graph)):
        for j in range(len(graph)):
            if graph[i, j] == ARROW:
                fixed = settled[i, j]
                for k in range(len(graph)):
                    apart = (k != i) & (graph[i, k] != ARROW) & (graph[k, i] != ARROW)
                    fixed |= (graph[k, j] == ARROW) & apart
                    fixed |= (graph[i, k] == HIDDEN) | (graph[j, k] == HIDDEN)
                marks[i, j], marks[j, i] = True, not fixed


@in_place
def _loosen(pattern: Ints, marks: Bools, root: Ints) -> float:
    """Copy the undirected `marks` into `pattern`, and return the log of the class's size.

    That is exact for trees and cliques of undirected edges, and otherwise a little high.
    """
    nodes, log_size = len(pattern), 0.0
    for j in range(nodes):
        parents = 0
        for i in range(nodes):
            if pattern[i, j] == ARROW and marks[j, i]:
                parents, old, new = parents + 1, root[i], root[j]
                for k in range(nodes):
                    root[k] = new if root[k] == old else root[k]
        log_size += math.log(parents + (parents == 0))
    for j in range(nodes):  # any node of a component can come first
        members = 0
        for k in range(nodes):
            members += root[k] == j
            pattern[j, k] |= marks[j, k]
        log_size += math.log(members + (members == 0))
    return log_size
