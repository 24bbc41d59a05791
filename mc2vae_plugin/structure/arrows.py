"""Which edges get an arrow, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph.equivalence import colliders, cpdag, extend, propagate
from mc2vae_plugin.knowledge import Constraints


@dataclass(frozen=True)
class Pattern:
    """A partly directed graph that stands for at least one DAG and is closed under Meek's rules."""

    marks: Bools
    #: Why each arrow points as it does, or "" where it only follows from others: (M, M).
    causes: NDArray[np.object_]

    @classmethod
    def of(cls, dag: Bools, knowledge: Constraints) -> "Pattern":
        """Return the DAG's equivalence class, narrowed by the user's knowledge."""
        causes = np.full(dag.shape, "", dtype=object)
        causes[colliders(dag)] = "collider"
        known = dag & (knowledge.required | knowledge.forbidden.T)
        causes[known] = "knowledge"
        marks = cpdag(dag)
        return cls(propagate(marks & ~known.T) if known.any() else marks, causes)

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
        """Return one DAG that the pattern stands for."""
        dag = extend(self.marks)
        assert dag is not None
        return dag

    def direct(self, cause: int, effect: int, reason: str) -> "Pattern":
        """Return the pattern with one more arrow, and the arrows that follow from it."""
        marks, causes = self.marks.copy(), self.causes.copy()
        marks[effect, cause], causes[cause, effect] = False, reason
        return Pattern(propagate(marks), causes)

    def doubt(self, rivals: Sequence["Pattern"]) -> "Pattern":
        """Withhold the arrows that a rival reverses or leaves undirected."""
        marks = self.marks
        for rival in rivals:
            loosened = marks | (marks.T & rival.marks)
            if np.array_equal(loosened, marks):
                continue
            # An arrow that would force a withheld one back is withheld too.
            while (forced := loosened != propagate(loosened)).any():
                ends = forced.any(axis=0) | forced.any(axis=1)
                blamed = loosened & ~loosened.T & ends & (self.causes != "knowledge")
                if not blamed.any():
                    break
                loosened |= blamed.T
            # A ring of undirected edges needs a collider somewhere, so its arrows stay.
            if extend(loosened) is not None and not forced.any():
                marks = loosened
        return Pattern(marks, self.causes)
