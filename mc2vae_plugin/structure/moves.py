"""The changes to a fitted graph that are worth a fit."""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.kernels import in_place
from mc2vae_plugin.structure.parameters import ARROW, HIDDEN, Problem, free_parameters, gather
from mc2vae_plugin.structure.prediction import Base, Trial, predict

#: An absent edge is tried if its rough score statistic reaches this share of its price.
_WORTH_TRYING = 0.15


class Move(NamedTuple):
    """A changed graph, the values to start its fit from, and the predicted change in score."""

    change: float
    graph: Ints
    values: Floats


class Neighbourhood:
    """The moves from a fitted graph."""

    def __init__(self, base: Base, trial: Trial) -> None:
        self._base, self._trial = base, trial

    def pruned(self, seen: Container[bytes]) -> list[Move]:
        """Return the graph without the edges that do not earn their price, unless it was `seen`."""
        return self._predict(np.array([[-1, -1, 0]]), math.inf, seen)[0]

    def propose(self, outlook: Floats, limit: float, seen: Container[bytes]) -> list[Move]:
        """Return the moves whose change stays under `limit`, but for those to graphs `seen`.

        Only pairs whose `outlook` is under it too are tried, and it is set to their best change.
        """
        pairs, required = outlook < limit, self._base.to_stay == -math.inf
        candidates = self._candidates(pairs & ~(required | required.T))
        moves, changes = self._predict(candidates, limit, seen)
        outlook[pairs] = math.inf
        np.minimum.at(outlook, (candidates[:, 0], candidates[:, 1]), changes)
        np.minimum(outlook, outlook.T, out=outlook)
        return moves

    def _candidates(self, pairs: Bools) -> Ints:
        """List the moves (a, b, kind) that give one of the `pairs` a -> b, a <-> b or no edge."""
        problem, graph, _, grams, prices, _ = self._base
        promise, size = np.zeros(graph.shape), len(problem.owner)
        _promise(problem, grams, graph, promise, np.empty((size + 1, size)))
        joined, arrows = (graph | graph.T) > 0, graph == ARROW
        hope = np.array([promise, np.maximum(promise, promise.T)])
        worth = (joined | (hope > _WORTH_TRYING * prices)) & (prices < math.inf)
        detour = descendants(arrows).astype(np.float32) @ arrows > 0
        upper = ~np.tri(len(graph), dtype=bool)
        kinds = joined & upper, worth[0] & ~arrows & ~detour.T, worth[1] & (graph != HIDDEN) & upper
        return np.argwhere((np.array(kinds) & pairs).transpose(1, 2, 0)).copy()

    def _predict(
        self, candidates: Ints, limit: float, seen: Container[bytes]
    ) -> tuple[list[Move], Floats]:
        base, trial, moves, at = self._base, self._trial, [], -1
        changes = np.full(len(candidates), math.inf)
        while (at := predict(base, trial, candidates, changes, at + 1, limit)) < len(candidates):
            if trial.graph.tobytes() not in seen:
                values = gather(trial.theta, free_parameters(base.problem, trial.graph))
                moves.append(Move(float(changes[at]), trial.graph.copy(), values))
        return moves, changes


@in_place
def _promise(problem: Problem, grams: Floats, graph: Ints, promise: Floats, work: Floats) -> None:
    """Add up a lower bound on each absent arrow's score statistic, (nodes, nodes).

    Of all other parameters, only the effect's weights on its present parents may adapt.
    """
    owner, size = problem.owner, len(problem.owner)
    for j in range(len(problem.total)):
        for i in range(size):  # the last row takes the information that the parents leave
            work[size, i] = grams[0, size + i, size + i]
        count = 0
        for parent in range(size):
            if graph[owner[parent], owner[j]] & ARROW and work[size, parent] > 0:
                scale = 1 / math.sqrt(work[size, parent])
                for i in range(size):  # one more row of a Cholesky factor
                    value = grams[0, size + parent, size + i]
                    for k in range(count):
                        value -= work[k, parent] * work[k, i]
                    work[count, i] = value * scale
                    work[size, i] -= work[count, i] ** 2
                count += 1
        for i in range(size):
            if owner[i] != owner[j]:
                information = problem.n * grams[0, j, j] * (abs(work[size, i]) + 1e-12)
                promise[owner[i], owner[j]] += grams[1, j, size + i] ** 2 / information
