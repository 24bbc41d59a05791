"""Choose among the near-best equivalence classes, and withhold the arrows they dispute."""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.orientation import NoiseShapes
from mc2vae_plugin.structure.search import Candidate

#: An arrow is withheld if a class without it scores within this: too close to call.
_ARROW_MARGIN = 1.0
#: A class that scores within this is at least a twentieth as probable as the best.
_PLAUSIBLE = 6.0
#: Whatever the prior says, an edge must save this deviance over a plausible class without it.
_EDGE_DEVIANCE = 9.0


class _Class(NamedTuple):
    #: A class is as probable as all its DAGs together, so its size lowers its score.
    score: float
    #: With the arrows that the noise's shape adds.
    pattern: Pattern


class Rivals:
    """The search's candidates, best first. Each is worked out only if it could matter."""

    def __init__(
        self, candidates: list[Candidate], knowledge: Constraints, shapes: NoiseShapes
    ) -> None:
        self._candidates, self._knowledge, self._shapes = candidates, knowledge, shapes
        self._disputed = np.any([c.dag != candidates[0].dag for c in candidates], axis=(0, 1))
        self._classes: dict[int, _Class] = {}

    def rank(self, heed_cumulants: bool = False) -> list[Pattern]:
        """Return the likeliest class, less its disputed arrows, and then the plausible others.

        Cumulants can object to a class only if the mechanisms are linear.
        """
        # Until a class is worked out, its size is taken to lift it as much as the first one's does.
        lift = self._candidates[0].score - self._class(0).score
        scores: list[float] = []
        for k, candidate in enumerate(self._candidates):
            if scores and candidate.score - lift > min(scores) + _PLAUSIBLE:
                break
            score, pattern = self._class(k)
            if heed_cumulants and len(self._candidates) > 1:
                score += self._shapes.objection(pattern, self._disputed)
            scores.append(score)
        gaps = np.array(scores) - min(scores)
        ranked = np.argsort(gaps).tolist()
        chosen = ranked[0]
        for k in ranked[1:]:
            chosen = k if gaps[k] < _PLAUSIBLE and self._simplifies(k, chosen) else chosen
        others = [k for k in ranked if k != chosen and gaps[k] < _PLAUSIBLE]
        close = [
            k
            for k in others
            if gaps[k] < gaps[chosen] + _ARROW_MARGIN and not self._simplifies(chosen, k)
        ]
        best = self._class(chosen).pattern.doubt([self._class(k).pattern for k in close])
        return [best, *(self._class(k).pattern for k in others)]

    def _simplifies(self, lighter: int, heavier: int) -> bool:
        """Tell whether one candidate only lacks edges of the other, and fits about as well."""
        few, many = self._candidates[lighter], self._candidates[heavier]
        dropped = int(many.dag.sum() - few.dag.sum())
        nested = dropped > 0 and not (few.dag & ~many.dag & ~many.dag.T).any()
        return nested and few.loss - many.loss < _EDGE_DEVIANCE * dropped

    def _class(self, k: int) -> _Class:
        if k not in self._classes:
            score, dag, _ = self._candidates[k]
            pattern = Pattern.of(dag, self._knowledge)
            oriented = self._shapes.orient(pattern)
            self._classes[k] = _Class(score - 2 * pattern.log_size(dag), oriented)
        return self._classes[k]
