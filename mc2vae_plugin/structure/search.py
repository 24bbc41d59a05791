"""Search for the most probable DAG and for its close rivals."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.structure import likelihood, moves
from mc2vae_plugin.structure.moments import EvidenceMoments
from mc2vae_plugin.structure.order_search import Regressions, search_orders
from mc2vae_plugin.structure.prior import Prior, complexity, learn_prior, sparsity_odds

#: The walk passes through graphs this far above the best score, to get out of local optima.
_WINDOW = 10.0
#: A move is fitted if its predicted score is within this of the window: predictions are rough.
_SLACK = 6.0
#: An edge's rough price, in log n. The prior refines it once a graph is fitted.
_PRICE = 1.2
#: The order search takes the corrected covariance as observed, which is overconfident by an
#: unknown factor. So it starts at each of these multiples of the price in turn.
_CAUTION = (4.0, 2.0, 8.0, 2.0, 4.0, 1.3)


class Candidate(NamedTuple):
    """A fitted DAG. Its score is -2 log posterior, up to a constant: lower is better."""

    score: float
    dag: Bools
    point: likelihood.Point


class Ranking(NamedTuple):
    """The best DAG found, then the best of each other class that scores nearly as well."""

    candidates: list[Candidate]
    prior: Prior


def search(moments: EvidenceMoments, surcharge: Floats) -> Ranking:
    """Search the DAGs over the channels. `surcharge[i, j]` is added to the cost of i -> j."""
    nodes = len(surcharge)
    explorer = _Explorer(moments, surcharge)
    for dag in _starting_graphs(moments, explorer.price):
        explorer.descend(dag)
    prior = explorer.adopt_prior(surcharge)
    best = explorer.ranked()[0]
    while (better := explorer.improve(best, patience=10 + 2 * nodes)) is not None:
        best = better
    rivals = [c for c in explorer.ranked() if c.score < best.score + _WINDOW and c is not best]
    return Ranking([best, *rivals], prior)


def edge_prices(moments: EvidenceMoments, weights: Ints) -> Floats:
    """Return the deviance that an edge with so many weights must save, roughly."""
    nodes = len(moments.sizes)
    sparsity = sparsity_odds(1.5 * nodes, math.comb(nodes, 2))
    return np.asarray(math.log(moments.n) * (_PRICE + (weights - 1) / 2) + sparsity)


def _starting_graphs(moments: EvidenceMoments, price: Floats) -> list[Bools]:
    """Return the distinct graphs that order searches reach from shuffled orders."""
    nodes = len(price)
    covariance = moments.plausible_covariance() + 0.05 * moments.error
    starts, rng = np.cumsum([0, *moments.sizes]), np.random.default_rng(0)
    graphs = {}
    for caution in itertools.islice(itertools.cycle(_CAUTION), min(max(180 // nodes, 3), 18)):
        regressions = Regressions(
            covariance, float(moments.n), starts, np.arange(nodes), caution * price
        )
        chosen, _, _ = search_orders(regressions, rng.permutation(nodes))
        graphs[chosen.tobytes()] = np.ascontiguousarray(chosen.T)
    return list(graphs.values())


class _Explorer:
    """Fits each equivalence class once."""

    def __init__(self, moments: EvidenceMoments, surcharge: Floats) -> None:
        self.problem = likelihood.Problem.of(moments)
        self.start = moments.plausible_covariance()
        self.price = edge_prices(moments, np.outer(moments.sizes, moments.sizes)) + surcharge
        self.salt = np.random.default_rng(0).integers(2**62, size=surcharge.shape)
        self.classes: dict[int, Candidate] = {}
        self.prior: Prior | None = None

    def ranked(self) -> list[Candidate]:
        """Return the best DAG seen of every class, best first."""
        return sorted(self.classes.values(), key=lambda candidate: candidate.score)

    def adopt_prior(self, surcharge: Floats) -> Prior:
        """Learn the prior from the best graph so far, and score by it from now on."""
        best = self.ranked()[0]
        self.prior = learn_prior(self.problem, best.point, best.dag, surcharge)
        self.classes = {key: self.scored(c.dag, c.point) for key, c in self.classes.items()}
        return self.prior

    def scored(self, dag: Bools, point: likelihood.Point) -> Candidate:
        if self.prior is None:
            return Candidate(point.loss + float(self.price[dag].sum()), dag, point)
        return Candidate(point.loss + complexity(self.problem, point, dag, self.prior), dag, point)

    def descend(self, dag: Bools) -> Candidate:
        """Fit a DAG, and drop the edges that do not earn their price."""
        current = self._fit(dag, self.start, np.zeros(len(self.start)), math.inf)
        while True:
            point, dag = current.point, current.dag
            _, pruned = moves.prune(
                self.problem, point, dag, dag.copy(), self.price, self.price, -1, -1
            )
            lighter = self._fit(pruned, point.covariance, point.shift, math.inf)
            if lighter.score >= current.score:
                return current
            current = lighter

    def improve(self, best: Candidate, patience: int) -> Candidate | None:
        """Walk best-first among the DAGs within the window of `best`, until one beats it."""
        tick = itertools.count()
        queue: list[tuple[float, int, Bools, Candidate | None]] = []
        seen = {best.dag.tobytes()}
        current, focus = best, np.ones(len(self.price), bool)
        while True:
            limit = best.score + _WINDOW + _SLACK - current.score
            for change, dag in moves.propose(
                self.problem, current.point, current.dag, self.price, focus, limit
            ):
                if (key := dag.tobytes()) not in seen:
                    seen.add(key)
                    heapq.heappush(
                        queue, (round(current.score + change, 1), next(tick), dag, current)
                    )
            while True:
                if not queue or patience == 0:
                    return None
                _, _, dag, origin = heapq.heappop(queue)
                near = (origin or best).point
                give_up = (
                    best.point.loss
                    + _WINDOW
                    + 10
                    + self.price[best.dag].sum()
                    - self.price[dag].sum()
                )
                current = self._fit(dag, near.covariance, near.shift, give_up)
                if current.score < best.score - 0.02:
                    return current
                if origin is None:
                    break
                if current.score < best.score + _WINDOW:
                    heapq.heappush(queue, (round(current.score, 1), next(tick), dag, None))
            focus = (dag != best.dag).any(axis=0)
            patience -= 1

    def _fit(self, dag: Bools, covariance: Floats, shift: Floats, give_up: float) -> Candidate:
        key = moves.signature(dag, self.salt)
        known = self.classes.get(key)
        point = (
            likelihood.fit(self.problem, dag, covariance, shift, give_up)
            if known is None
            else known.point
        )
        candidate = self.scored(dag, point)
        if known is None or candidate.score < known.score - 1e-6:
            self.classes[key] = candidate
        return candidate
