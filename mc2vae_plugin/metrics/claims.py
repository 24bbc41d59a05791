"""Which of a graph's arrows and links are right, where the truth is known wholly or in part."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph, equivalence
from mc2vae_plugin.metrics.alignment import aligned
from mc2vae_plugin.spelling import unknown_name


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known about each pair of `nodes`. A pair in none of the matrices is unknown."""

    nodes: list[str]
    #: `[i, j]`: the arrow i -> j would be wrong.
    impossible: Bools
    #: Symmetric: the pair must be linked, and the pair must not be.
    present: Bools
    absent: Bools
    #: Symmetric: the pair shares a hidden cause, so a link is true but need not be found.
    confounded: Bools

    @classmethod
    def from_graph(
        cls,
        graph: Graph,
        hidden_causes: Iterable[Sequence[str]] = (),
        unspecified_among: Sequence[str] = (),
    ) -> "Truth":
        """Return what follows from the whole true graph, which may have cycles.

        `hidden_causes` lists each one's channels, as does a `<->` edge. Pairs within
        `unspecified_among` stay unknown.
        """
        nodes, edges = graph.nodes, (graph.adjacency != 0) & ~graph.hidden
        siblings = [pair for channels in hidden_causes for pair in permutations(channels, 2)]
        confounded = graph.hidden | _matrix(siblings, nodes)
        known = ~_matrix(permutations(unspecified_among, 2), nodes) & ~np.eye(
            len(nodes), dtype=bool
        )
        joined = edges | edges.T
        ancestor = equivalence.descendants(edges)
        absent = known & ~joined & ~confounded
        return cls(nodes, known & ~ancestor, known & joined, absent, known & confounded)

    @classmethod
    def from_reference(cls, reference: Mapping[str, Any], nodes: Iterable[str]) -> "Truth":
        """Read the content of a `reference.json`: true `edges`, or `impossible` and `present`."""
        names = list(nodes)
        if "edges" in reference:
            graph = Graph(names, _matrix(reference["edges"], names))
            return cls.from_graph(
                graph, reference.get("hidden_causes", ()), reference.get("unspecified_among", ())
            )
        if "impossible" not in reference and "present" not in reference:
            raise InputError('A reference needs "edges", or "impossible" and "present".')
        impossible, present = (
            _matrix(reference.get(key, ()), names) for key in ("impossible", "present")
        )
        unknown = np.zeros_like(present)
        return cls(names, impossible, present | present.T, unknown, unknown)

    @property
    def right(self) -> Bools:
        """`[i, j]`: the arrow i -> j is not wrong, and its reverse would be."""
        return ~self.impossible & self.impossible.T


@dataclass(frozen=True)
class Claims:
    """Counts of what a graph claims. An arrow that the truth cannot check is only in `arrows`."""

    arrows: int
    right_arrows: int
    wrong_arrows: int
    false_links: int
    missed_links: int


def check_claims(estimate: Any, truth: Truth | Graph) -> Claims:
    """Count right and wrong arrows, and false and missed links. `estimate` is as for `compare`.

    Only `->` is an arrow. An undirected edge, `<->` and an edge with a circle are just links.
    """
    if isinstance(truth, Graph):
        truth = Truth.from_graph(truth)
    found, _ = aligned(estimate, Graph(truth.nodes, truth.present))
    arrows, links = found & ~found.T, found | found.T
    return Claims(
        arrows=int(arrows.sum()),
        right_arrows=int((arrows & truth.right).sum()),
        wrong_arrows=int((arrows & truth.impossible).sum()),
        false_links=int((links & truth.absent).sum()) // 2,
        missed_links=int((~links & truth.present).sum()) // 2,
    )


def _matrix(pairs: Iterable[Sequence[str]], nodes: list[str]) -> Bools:
    matrix = np.zeros((len(nodes), len(nodes)), dtype=bool)
    for first, second in pairs:
        for name in (first, second):
            if name not in nodes:
                raise unknown_name("channel", str(name), nodes, "in the truth")
        matrix[nodes.index(first), nodes.index(second)] = True
    return matrix
