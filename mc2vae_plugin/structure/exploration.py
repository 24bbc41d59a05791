"""Explore the graphs that the data, or some resample of them, make probable.

Every class met is fitted once. Its score in a resample follows to first order from the change in
the second moments (as in Kishino and Hasegawa's RELL bootstrap), so resamples need no refits.
"""

import math
from itertools import count

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.progress import track
from mc2vae_plugin.structure import moves
from mc2vae_plugin.structure.frontier import Frontier
from mc2vae_plugin.structure.score import GraphScore, Scored

#: A neighbour is fitted if its predicted odds against the best, as -2 log, are under this: 1 in
#: 100. Resamples can favour it, so with them the odds are 1 in 700.
_WINDOW, _RESAMPLED_WINDOW = 9.2, 13.1
#: A graph may gain this much for each edge in which it differs from all that were expanded.
#: Without it, `small`, `plain` and `hidden` miss 0.15 more links a study.
_OPTIMISM = 4.0
#: The allowance of work for each pair of channels, which gives 200 channels some ten seconds. Only
#: large or dense graphs use it up. Past half of it, only moves that promise a gain are fitted.
_WORK_A_PAIR = 5e6


class Exploration:
    """The classes met so far. `deviations`, (B, F, F), are each resample's change of moments."""

    def __init__(self, score: GraphScore, deviations: Floats) -> None:
        self.score, self.found = score, list[Scored]()
        # A graph without curves has a slope in the latents' moments alone.
        self._deviations = {
            size: score.problem.n * deviations[:, :size, :size].reshape(len(deviations), -1)
            for size in {len(score.problem.total), deviations.shape[1]}
        }
        self._places: dict[bytes, int] = {}
        self._seen: set[bytes] = set()
        #: Each resample's best score, and each class's odds against it.
        self._least = np.full(len(deviations), math.inf)
        self._shares = np.full(len(deviations), 1 / len(deviations))
        self._odds = np.zeros((64, len(deviations)))
        #: Each graph of the frontier, fitted or not, and its class.
        self._frontier = Frontier()
        self._members: list[Scored | moves.Move] = []
        self._classes: list[int] = []
        self._window = _RESAMPLED_WINDOW if len(deviations) > 1 else _WINDOW
        self._work, self._allowance = 0.0, _WORK_A_PAIR * max(score.channels, 20) ** 2

    @property
    def best(self) -> Scored:
        """The best graph on the data as they are."""
        return min(self.found, key=lambda scored: scored.score)

    def weights(self) -> Floats:
        """Return each class's posterior probability, averaged over the resamples."""
        odds = self._odds[: len(self.found)]
        return np.asarray(odds @ (self._shares / odds.sum(axis=0)))

    def descend(self, graph: Ints, covariance: Floats) -> Scored | None:
        """Add a graph, and what is left of it without the edges that do not earn their price.

        Returns the last of those that was new.
        """
        waiting, last = [moves.Move(0.0, graph, covariance)], None
        while waiting and (scored := self._add(waiting[0])):
            last = scored
            waiting = self.score.neighbourhood(scored, lenient=False).pruned(self._seen)
        return last

    def walk(self, patience: int) -> None:
        """Expand the most promising graphs, until so many in a row have brought no gain."""
        idle = 0
        for _ in track(count(), "Weighing graphs"):
            before = self._least.mean()
            if idle >= patience or self._work > self._allowance or not self._expand():
                break
            idle = 0 if self._least.mean() < before - 1 else idle + 1

    def _regrets(self, places: slice | int) -> Floats:
        """Return -2 log of the classes' odds against each resample's best, averaged."""
        return np.asarray(-2 * np.log(self._odds[places].dot(self._shares) + 1e-300))

    def _expand(self) -> bool:
        """Fit the promising neighbours of the most promising graph, if there is one."""
        distances, classes = np.array(self._frontier.distances), np.array(self._classes)
        regrets = self._regrets(slice(len(self.found)))[classes]
        outlooks = np.where(distances > 0, regrets - _OPTIMISM * distances, math.inf)
        if outlooks[at := int(np.argmin(outlooks))] > self._window:
            return False
        place, member = self._classes[at], self._members[at]
        if isinstance(member, moves.Move):
            member = self.score.fit(self.score.describe(member.graph), member.values)
            self._record(member, place)
        outlook, limit = self._frontier.expand(at, member.described.graph), self._limit(place)
        if member.score == math.inf:
            return True
        neighbourhood = self.score.neighbourhood(member, lenient=True)
        proposed = neighbourhood.propose(outlook, limit, self._seen)
        for move in sorted(proposed, key=lambda move: round(move.change, 1)):
            if move.change > limit:
                break
            self._add(move)
            if move.change < 0 or 2 * self._work > self._allowance:
                limit = self._limit(place)
        return True

    def _limit(self, place: int) -> float:
        window = self._window if 2 * self._work < self._allowance else 0
        return window - float(self._regrets(place))

    def _add(self, move: moves.Move) -> Scored | None:
        """Fit a graph of a new class and return it; keep a new member of a known one for later."""
        _, graph, start = move
        # A hidden cause of two channels has a form of its own, and that of one is just noise.
        if (key := graph.tobytes()) in self._seen or 0 < np.count_nonzero(graph[-1]) < 3:
            return None
        self._seen.add(key)
        described = self.score.describe(graph)
        scored, place = None, self._places.get(key := described.pattern.tobytes())
        if place is None:
            scored = self.score.fit(described, start)
            # A fit factors a matrix over its parameters, and multiplies many over the latents.
            self._work += len(scored.values) ** 3 + (3 * len(self.score.problem.owner)) ** 3
            if not scored.score < math.inf:
                return None
            place = self._places[key] = len(self.found)
            if place == len(self._odds):
                self._odds = np.vstack([self._odds, 0 * self._odds])
            self.found.append(scored)
            self._record(scored, place)
        self._frontier.add(graph)
        self._members.append(scored or move)
        self._classes.append(place)
        return scored

    def _record(self, scored: Scored, place: int) -> None:
        """Let a class have the score of its best member: their priors differ a little."""
        if scored.score <= self.found[place].score:
            scores = scored.score + self._deviations[len(scored.slope)].dot(scored.slope.ravel())
            if (scores < self._least).any():
                least = np.minimum(self._least, scores)
                self._odds *= np.exp((least - self._least) / 2)
                self._least = least
            self.found[place], self._odds[place] = scored, np.exp((self._least - scores) / 2)
