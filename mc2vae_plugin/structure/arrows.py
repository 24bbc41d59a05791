"""Which edges get an arrow, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.graph.equivalence import colliders, cpdag, descendants, extend, propagate
from mc2vae_plugin.graph.knowledge import Constraints


@dataclass(frozen=True)
class Pattern:
    """A partly directed graph that can be extended to a DAG and is closed under Meek's rules."""

    marks: Bools
    #: The best guess: `marks` before any arrow was withheld for being in doubt.
    guess: Bools
    #: Why each arrow points as it does, or "" where it only follows from others: (M, M).
    causes: NDArray[np.object_]

    @classmethod
    def of(cls, dag: Bools, knowledge: Constraints) -> "Pattern":
        """Return the DAG's equivalence class, narrowed by the user's knowledge."""
        causes = np.full(dag.shape, "", dtype=object)
        causes[colliders(dag)] = "collider"
        known = dag & (knowledge.required | knowledge.forbidden.T)
        causes[known] = "knowledge"
        marks = propagate(cpdag(dag) & ~known.T) if known.any() else cpdag(dag)
        return cls(marks, marks, causes)

    @cached_property
    def joined(self) -> Bools:
        """The edges of either kind, both ways."""
        return self.marks | self.marks.T

    @cached_property
    def lines(self) -> Bools:
        """The undirected edges."""
        return self.marks & self.marks.T

    @cached_property
    def arrows(self) -> Bools:
        """The directed edges."""
        return self.marks & ~self.marks.T

    def reasons(self) -> dict[tuple[int, int], str]:
        """Return the user's word for why each arrow points as it does."""
        # A collider's other arrow may since have been withheld or dropped.
        lapsed = (self.causes == "collider") & ~colliders(self.marks)
        words = np.where((self.causes == "") | lapsed, "propagation", self.causes)
        return {(i, j): str(words[i, j]) for i, j in np.argwhere(self.arrows).tolist()}

    def dag(self, order: Ints | None = None) -> Bools:
        """Return one DAG of the best guess, whose undirected edges follow `order` if they can."""
        order = np.arange(len(self.guess)) if order is None else order
        depth = (descendants(self.guess) | np.eye(len(order), dtype=bool)).sum(axis=0)
        order = order[np.argsort(depth[order], kind="stable")]
        dag = extend(self.guess[np.ix_(order, order)])
        assert dag is not None
        return dag[np.ix_(*[np.argsort(order)] * 2)]

    def log_size(self, member: Bools) -> float:
        """Return the log of the number of DAGs: exact for trees and cliques, else a little high."""
        lines = self.lines
        component = np.maximum(descendants(lines).sum(axis=0), 1)  # any of its nodes can be first
        parents = np.maximum((member & lines).sum(axis=0), 1)
        return float((np.log(component) / component + np.log(parents)).sum())

    def direct(self, cause: int, effect: int, reason: str) -> "Pattern":
        """Return the pattern with one more arrow, and the arrows that follow from it."""
        if not self.guess[cause, effect]:
            return self  # the evidence conflicts, so the edge stays undirected
        guess, causes = self.guess.copy(), self.causes.copy()
        guess[effect, cause], causes[cause, effect] = False, reason
        guess = propagate(guess)
        withheld = self.marks & ~self.guess
        withheld[effect, cause] = False
        return Pattern(guess, guess, causes)._loosened(guess | withheld)

    def without(self, pairs: Bools) -> "Pattern | None":
        """Drop these edges without adding any arrow, or return None if that cannot be done."""
        if not (self.marks & pairs).any():
            return self
        marks = self._closed(self.marks & ~pairs)
        return None if marks is None else Pattern(marks, self.dag() & ~pairs, self.causes)

    def doubt(self, rivals: Sequence["Pattern"]) -> "Pattern":
        """Withhold the arrows that a rival reverses or leaves undirected."""
        pattern = self
        for rival in rivals:
            pattern = pattern._loosened(pattern.marks | (pattern.marks.T & rival.marks))
        return pattern

    def _loosened(self, marks: Bools) -> "Pattern":
        closed = None if np.array_equal(marks, self.marks) else self._closed(marks)
        return self if closed is None else Pattern(closed, self.guess, self.causes)

    def _closed(self, marks: Bools) -> Bools | None:
        """Withhold every arrow that would force another; None if no valid graph is left."""
        while (forced := marks != propagate(marks)).any():
            ends = forced.any(axis=0) | forced.any(axis=1)
            blamed = marks & ~marks.T & ends & (self.causes != "knowledge")
            if not blamed.any():
                return None
            marks = marks | blamed.T
        # A ring of undirected edges needs a collider somewhere.
        return None if extend(marks) is None else marks
