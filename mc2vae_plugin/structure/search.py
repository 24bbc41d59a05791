"""Search for the most probable DAG and for its close rivals."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure import likelihood, moves
from mc2vae_plugin.structure.order_search import Regressions, search_orders
from mc2vae_plugin.structure.prior import complexity

#: The walk passes through graphs this far above the best score, to get out of local optima.
_WINDOW = 10.0
#: A move is fitted if its predicted score is within this of the window: predictions are rough.
_SLACK = 4.0
#: The order search takes the corrected covariance as observed, which is overconfident by an
#: unknown factor. So it starts at each of these multiples of the edges' prices in turn.
_CAUTION = (4.0, 2.0, 8.0, 2.0, 4.0, 1.3)
#: Order searches at ten channels or fewer; more channels get fewer, as each costs more.
_STARTS = 12
#: The graphs whose neighbours are tried, with no gain, before the walk stops.
_PATIENCE = 12
#: The walk's allowance, in parameters cubed a fit: some seconds. Only large graphs use it up.
_WORK = 1e11
#: A graph may have this many weights, and three more a latent.
_MOST_WEIGHTS = 1000


class Candidate(NamedTuple):
    """A DAG and its score: -2 log posterior, up to a constant, so lower is better."""

    score: float
    dag: Bools
    #: The part of the score that is -2 log likelihood.
    loss: float


class _Fitted(NamedTuple):
    score: float
    dag: Bools
    point: likelihood.Point


def search(moments: EvidenceMoments, surcharge: Floats) -> list[Candidate]:
    """Return the best DAG found, then the best of each other class that scores nearly as well.

    `surcharge[i, j]` is added to the score of every graph with the arrow i -> j.
    """
    order = moments.natural_order
    moments, back = moments.select(order, _involved(moments)), np.ix_(*[np.argsort(order)] * 2)
    explorer = _Explorer(moments, np.ascontiguousarray(surcharge[np.ix_(order, order)]))
    for dag in _starting_graphs(moments, explorer.price):
        explorer.descend(dag)
    best = explorer.ranked()[0]
    while (better := explorer.improve(best)) is not None:
        best = better
    if explorer.work > _WORK and explorer.gains > len(order) / 2:
        raise _too_dense(len(order))
    near = [found for found in explorer.ranked() if found.score <= best.score + _WINDOW]
    return [Candidate(found.score, found.dag[back], found.point.loss) for found in near]


def edge_prices(moments: EvidenceMoments, regressors: Ints | None = None) -> Floats:
    """Return the deviance that each edge must save, (M, M): a rough, quick score.

    Each cause brings its latents, or else so many `regressors`.
    """
    weights = np.outer(moments.sizes if regressors is None else regressors, moments.sizes)
    sparsity = 2 * math.log(max(len(moments.sizes) / 3, 1))
    return np.asarray(math.log(moments.n) * (0.9 + weights / 2) + sparsity)


def _involved(moments: EvidenceMoments) -> Bools:
    """Return each channel's first latent, and those of the rest that correlate with any other.

    Latents asked for in excess would only raise the price of their channel's edges.
    """
    total, owner = moments.covariance + moments.error, moments.owner
    others = owner[:, None] != owner
    statistics = moments.n * total**2 / np.outer(total.diagonal(), total.diagonal()) * others
    first = np.diff(owner, prepend=-1) > 0
    return np.asarray(first | (chdtrc(1, statistics.max(axis=1)) < 0.01 / others.sum(axis=1)))


def _starting_graphs(moments: EvidenceMoments, price: Floats) -> list[Bools]:
    """Return the distinct graphs that order searches reach from shuffled orders."""
    nodes = len(price)
    covariance = moments.plausible_covariance + 0.05 * moments.error
    starts, rng = np.cumsum([0, *moments.sizes]), np.random.default_rng(0)
    count = min(max(10 * _STARTS // nodes, 3), _STARTS)
    graphs = {}
    for caution in itertools.islice(itertools.cycle(_CAUTION), count):
        regressions = Regressions(
            covariance, float(moments.n), starts, np.arange(nodes), caution * price
        )
        chosen, _, _ = search_orders(regressions, rng.permutation(nodes))
        weights = int(np.array(moments.sizes) @ chosen @ moments.sizes)
        if weights <= _MOST_WEIGHTS + 3 * len(covariance):
            graphs[chosen.tobytes()] = np.ascontiguousarray(chosen.T)
        elif not graphs:
            raise _too_dense(nodes)
    return list(graphs.values())


def _too_dense(nodes: int) -> InputError:
    return InputError(
        f"The graph between these {nodes} channels is too dense to search. Columns that measure "
        "one thing cause this when each is its own channel. Group them with channels=, or use "
        "fewer channels or latents."
    )


class _Explorer:
    """Fits each equivalence class once, and remembers its best DAG."""

    def __init__(self, moments: EvidenceMoments, surcharge: Floats) -> None:
        self.problem = likelihood.Problem.of(moments)
        self.start = moments.plausible_covariance
        self.surcharge = surcharge
        self.price = edge_prices(moments) + surcharge
        self.salt = np.random.default_rng(0).integers(2**62, size=surcharge.shape)
        self.classes: dict[int, _Fitted] = {}
        self.work = 0.0
        #: How many moves promised to beat the best graph when it was last looked at.
        self.gains = 0

    def ranked(self) -> list[_Fitted]:
        """Return the best DAG seen of every class, best first."""
        return sorted(self.classes.values(), key=lambda candidate: candidate.score)

    def descend(self, dag: Bools) -> None:
        """Fit a DAG, and what is left of it without the edges that do not earn their price."""
        covariance = self.start
        shift: Floats = np.zeros(len(covariance))
        while moves.signature(dag, self.salt) not in self.classes:
            point = self._fit(dag, covariance, shift, math.inf).point
            if self.work > _WORK:
                break
            covariance, shift, price = point.covariance, point.shift, self.price
            _, dag = moves.prune(self.problem, point, dag, dag.copy(), price, price, -1, -1)

    def improve(self, best: _Fitted) -> _Fitted | None:
        """Walk best-first among the DAGs within the window of `best`, until one beats it."""
        ceiling = best.score + _WINDOW
        rough_ceiling = best.point.loss + self.price[best.dag].sum() + 2 * _WINDOW
        # Each entry: a score, a tie-break, a DAG, and where it came from if it is not yet fitted
        queue: list[tuple[float, int, Bools, _Fitted, bool]] = []
        seen, tick = {best.dag.tobytes()}, itertools.count()
        for rival in self.ranked():
            if rival.score < ceiling and rival is not best:
                seen.add(rival.dag.tobytes())
                queue.append((round(rival.score, 1), next(tick), rival.dag, rival, True))
        current, focus = best, np.ones(len(self.price), bool)
        for _ in range(_PATIENCE):
            if self.work > _WORK:
                return None
            limit = ceiling + _SLACK - current.score
            proposed = moves.propose(
                self.problem, current.point, current.dag, self.price, focus, limit
            )
            self.work += 100 * len(focus) ** 2 * (len(proposed) + 3 * focus.sum())
            if current is best:
                self.gains = sum(change < 0 for change, _ in proposed)
            for change, dag in proposed:
                if (key := dag.tobytes()) not in seen:
                    seen.add(key)
                    guess = round(current.score + change, 1)
                    heapq.heappush(queue, (guess, next(tick), dag, current, False))
            fitted = False
            while not fitted:
                if not queue or self.work > _WORK:
                    return None
                _, _, dag, current, fitted = heapq.heappop(queue)
                if not fitted:
                    near, give_up = current.point, rough_ceiling - self.price[dag].sum()
                    found = self._fit(dag, near.covariance, near.shift, give_up)
                    if found.score < best.score - 0.02:
                        return found
                    if found.score < ceiling:
                        heapq.heappush(queue, (round(found.score, 1), next(tick), dag, found, True))
            focus = (current.dag != best.dag).any(axis=0)
        return None

    def _fit(self, dag: Bools, covariance: Floats, shift: Floats, give_up: float) -> _Fitted:
        key = moves.signature(dag, self.salt)
        known = self.classes.get(key)
        self.work += 0 if known else (dag.sum() + 2.0 * len(shift)) ** 3
        point = (
            known.point if known else likelihood.fit(self.problem, dag, covariance, shift, give_up)
        )
        score = point.loss + complexity(self.problem, point, dag, self.surcharge)
        candidate = _Fitted(score if math.isfinite(score) else math.inf, dag, point)
        if known is None or candidate.score < known.score:
            self.classes[key] = candidate
        return candidate
