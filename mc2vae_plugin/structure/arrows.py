"""Which edges get an arrow, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph.equivalence import colliders, cpdag, descendants, extend, propagate
from mc2vae_plugin.knowledge import Constraints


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

    @property
    def lines(self) -> Bools:
        """The undirected edges."""
        return self.marks & self.marks.T

    @property
    def arrows(self) -> Bools:
        """The directed edges."""
        return self.marks & ~self.marks.T

    def reason(self, cause: int, effect: int) -> str:
        """Return the user's word for why this arrow points as it does."""
        return str(self.causes[cause, effect] or "propagation")

    def dag(self) -> Bools:
        """Return one DAG of the best guess."""
        dag = extend(self.guess)
        assert dag is not None
        return dag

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

    def without(self, pairs: Bools) -> "Pattern":
        """Return the pattern without these edges. The caller has other grounds to drop them."""
        marks = self.marks & ~pairs
        if np.array_equal(marks, self.marks):
            return self
        if extend(marks) is not None:
            return Pattern(propagate(marks), self.dag() & ~pairs, self.causes)
        dag = self.dag() & ~pairs  # a ring has lost its chord, so it needs a collider
        return Pattern(propagate(cpdag(dag) & ~self.arrows.T), dag, self.causes)

    def doubt(self, rivals: Sequence["Pattern"]) -> "Pattern":
        """Withhold the arrows that a rival reverses or leaves undirected."""
        pattern = self
        for rival in rivals:
            pattern = pattern._loosened(pattern.marks | (pattern.marks.T & rival.marks))
        return pattern

    def _loosened(self, marks: Bools) -> "Pattern":
        if np.array_equal(marks, self.marks):
            return self
        # An arrow that would force a withheld one back is withheld too.
        while (forced := marks != propagate(marks)).any():
            ends = forced.any(axis=0) | forced.any(axis=1)
            blamed = marks & ~marks.T & ends & (self.causes != "knowledge")
            if not blamed.any():
                return self
            marks = marks | blamed.T
        # A ring of undirected edges needs a collider somewhere, so its arrows stay.
        return self if extend(marks) is None else Pattern(marks, self.guess, self.causes)
