"""One score for every graph: -2 log posterior, from the likelihood, the prior and three more terms.

Those for curved mechanisms, non-Gaussian noise and experiments are in `curves`, `shapes` and
`invariance`.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import descendants, propagate
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.kernels import kernel
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure import likelihood, moves, prior
from mc2vae_plugin.structure.curves import Bends, CurveTerm
from mc2vae_plugin.structure.invariance import InvarianceTerm
from mc2vae_plugin.structure.likelihood import ARROW, HIDDEN, Problem
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.shapes import ShapeTerm

#: Where curves explain shares a and b of two channels' noises, what the model misses is taken to
#: give these a squared correlation of about `price * _SHARED * sqrt(a b)`, with a and b at most
#: `_ROUGHEST`. Both were set on the `curved` family and the light tunnel; the largest link that
#: they can hide is a partial correlation of about 0.1.
_ROUGHEST, _SHARED = 0.03, 0.02


class Described(NamedTuple):
    """A graph with what can be said of it before it is fitted."""

    graph: Ints
    #: Its class: as `graph`, with ARROW both ways where an arrow could be turned.
    pattern: Ints
    #: The terms of the score that need no fit.
    cost: float
    bends: Bends
    #: The arrows that the noise's shape directs.
    by_shape: Bools


class Scored(NamedTuple):
    """A fitted graph."""

    described: Described
    #: -2 log posterior of its class, up to a constant.
    score: float
    #: The part of it that is -2 log likelihood.
    loss: float
    #: Its free parameters, and each edge's Wald statistic, roughly.
    values: Floats
    strength: Floats
    #: The score's slope in the second moments of the subjects' features, (F, F).
    slope: Floats


class GraphScore:
    """Graphs are over the channels and, last, one hidden cause that many of them may share."""

    def __init__(
        self,
        sample: Sample,
        knowledge: Constraints,
        shapes: ShapeTerm,
        curves: CurveTerm,
        roughness: Floats,
    ) -> None:
        self.sample, self.shapes, self.curves = sample, shapes, curves
        self.problem = Problem.of(sample.moments, unmeasured=1)
        self.channels = len(sample.moments.sizes)
        self.required = np.pad(knowledge.required, (0, 1))
        # The hidden cause of many pays as well, or it would be the cheaper reading.
        self._surcharge = np.pad(_surcharge(sample, roughness), (0, 1), "median")
        self.prices = edge_prices(sample, knowledge) + self._surcharge
        self.invariance = sample.experiment and InvarianceTerm(sample, sample.experiment)
        self.by_experiment = np.zeros(self.required.shape, dtype=bool)
        self.by_experiment[:-1, :-1] = self.invariance.settled if self.invariance else False
        self._known = self.required | (math.inf == self.prices[0].T) | self.by_experiment
        self._everywhere = np.ones(self.channels + 1, dtype=bool)
        self._required = self.required.astype(np.int8)

    def describe(self, graph: Ints) -> Described:
        """Work out the graph's class, and the terms of its score that need no fit."""
        bends = self.curves(graph)
        cost, by_shape = self.shapes(graph, bends.curved)
        pattern, prior_cost = _classify(
            graph, self._known | by_shape | bends.curved, self._surcharge
        )
        cost += bends.cost + prior_cost + (self.invariance(graph) if self.invariance else 0)
        return Described(graph, pattern, cost, bends, by_shape)

    def fit(self, described: Described, start: Floats, give_up: float = math.inf) -> Scored:
        """Score a graph, from a guess at its free parameters or at the latents' covariance."""
        graph, bends = described.graph, described.bends
        problem, free = self.straightened(bends), self.free(graph)
        if start.ndim == 2:
            start = likelihood.gather(likelihood.project(problem, graph, start), free)
        loss, cost, values, strength, precision = _fit(
            problem, free, start, give_up, bends.sizes, self._required
        )
        slope = precision if bends.mix is None else bends.mix @ precision @ bends.mix.T
        return Scored(described, loss + cost + described.cost, loss, values, strength, slope)

    def free(self, graph: Ints) -> Ints:
        """List the graph's free parameters."""
        return likelihood.free_parameters(self.problem, graph, self._everywhere)

    def theta(self, scored: Scored) -> Floats:
        """Return a fitted graph's parameters as matrices."""
        free = self.free(scored.described.graph)
        return likelihood.scatter(len(self.problem.owner), free, scored.values)

    def straightened(self, bends: Bends) -> Problem:
        """Return the problem that is left once the scores are freed of these bends."""
        return self.problem if bends.total is None else self.problem._replace(total=bends.total)

    def neighbours(self, scored: Scored, outlook: Floats, limit: float) -> list[moves.Move]:
        """Return the moves from a graph whose predicted change in score is under `limit`."""
        problem, theta = self.straightened(scored.described.bends), self.theta(scored)
        graph, prices = scored.described.graph, self.prices_at(scored, lenient=True)
        straight = moves.propose(problem, theta, graph, prices, outlook, limit)
        return straight + self._curved_moves(scored, theta, limit)

    def _curved_moves(self, scored: Scored, theta: Floats, limit: float) -> list[moves.Move]:
        """Return the promising ways to drop, turn or add an arrow that may bend.

        The linear model cannot predict these, so each effect's regression does.
        """
        if self.curves.features is None:
            return []
        graph, curved = scored.described.graph, scored.described.bends.curved
        dag = graph[:-1, :-1] == ARROW
        reach, found = descendants(dag), []
        allowed = self.curves.may_bend & (self.prices[0, :-1, :-1] < math.inf)
        covariance = likelihood.evaluate(self.problem, theta).covariance

        def change(cause: int, effect: int) -> float:
            parents = dag[:, effect].copy()
            before = self.curves.equation(effect, parents)
            parents[cause] = not parents[cause]
            after = self.curves.equation(effect, parents)
            if parents[cause] and cause not in after.bent and not curved[effect, cause]:
                return math.inf
            price = self.prices[0, cause, effect] * (1 if parents[cause] else -1)
            return float(after.loss + after.price - before.loss - before.price + price)

        for a, b in np.argwhere(allowed | curved[:-1, :-1].T | curved[:-1, :-1]).tolist():
            if self.required[a, b] or self.required[b, a] or graph[a, b] == HIDDEN:
                continue
            if dag[a, b]:
                gain = change(a, b) if curved[a, b] else math.inf
            elif (reach[b] & dag[:, a]).any():
                continue
            else:
                gain = change(a, b) + (change(b, a) if dag[b, a] else 0)
            if gain / 2 < limit:
                moved = graph.copy()
                moved[a, b], moved[b, a] = not dag[a, b], 0
                found.append(moves.Move(gain / 2, moved, covariance))
        return found

    def prices_at(self, scored: Scored, lenient: bool) -> moves.Prices:
        """Return what edges must save in moves from this graph.

        If `lenient`, a weak edge stays unless the move halves its strength.
        """
        graph, prices = scored.described.graph, self.prices.copy()
        # The first hidden cause is dear, and makes further ones cheaper.
        arrows, hidden = (graph == ARROW).sum(), (graph == HIDDEN).sum() / 2
        odds = (hidden + 1 if hidden else 1 / 4) / (arrows + prior.DIRECTNESS)
        prices[1] -= 2 * math.log(odds) + 2
        to_stay = np.minimum(prices, scored.strength / 2) if lenient else prices.copy()
        to_stay[0, self.required | scored.described.bends.curved] = -math.inf
        return moves.Prices(prices, to_stay)


def edge_prices(sample: Sample, knowledge: Constraints) -> Floats:
    """Return, roughly, the deviance that an arrow and a hidden cause must save: (2, M + 1, M + 1).

    What knowledge rules out has no finite price.
    """
    prices = np.tile(_rough_price(sample.moments, 1), (2, 1, 1))
    prices[0, :-1, :-1][knowledge.forbidden] = math.inf
    prices[:, :, -1] = prices[1, -1] = math.inf
    randomised = np.flatnonzero(knowledge.randomised)
    prices[:, :, randomised] = prices[1, randomised] = math.inf
    return prices


def _rough_price(moments: EvidenceMoments, unmeasured: int = 0) -> Floats:
    sizes = [*moments.sizes, *[1] * unmeasured]
    sparsity = 2 * math.log(max(len(moments.sizes) / 3, 1))
    return np.asarray(math.log(moments.n) * (0.7 + np.outer(sizes, sizes) / 2) + sparsity)


def _surcharge(sample: Sample, roughness: Floats) -> Floats:
    """Return a surcharge on the pairs whose evidence the likelihood overrates.

    Some pairs are seen together in fewer subjects than the moments take for granted, or vary mostly
    between groups. And where mechanisms are curved no model is exact, so what it misses in two
    channels correlates by a little, however many subjects there are.
    """
    first = np.cumsum([0, *sample.moments.sizes[:-1]])
    seen = (~np.isnan(sample.values[:, first])).astype(np.float32)
    both = np.maximum(seen.T @ seen, 1).astype(float)
    overrated = np.outer(both.diagonal(), both.diagonal()) / len(seen) / both
    overrated *= sample.design_effects / sample.design_effects.min()
    rough = np.sqrt(roughness.clip(max=_ROUGHEST))
    overrated += sample.moments.n * _SHARED * np.outer(rough, rough)
    return np.asarray(_rough_price(sample.moments) * np.maximum(overrated - 1, 0))


@kernel
def _fit(
    problem: Problem, free: Ints, start: Floats, give_up: float, bent: Floats, required: Ints
) -> tuple[float, float, Floats, Floats, Floats]:
    point, curvature = likelihood.fit(problem, free, start, give_up)
    sizes, cost = prior.edge_sizes(problem, point, free, curvature)
    strength = np.zeros(bent.shape)
    for i in range(len(bent)):
        for j in range(len(bent)):
            if sizes[2, i, j]:
                strength[i, j] = strength[j, i] = sizes[0, i, j] / sizes[1, i, j] * sizes[2, i, j]
                sizes[0, i, j] += bent[i, j]
    cost += prior.size_cost(sizes, required)
    values = likelihood.gather(point.theta, free)
    return point.loss, cost if cost < math.inf else math.inf, values, strength, point.precision


@kernel
def _classify(graph: Ints, settled: Bools, surcharge: Floats) -> tuple[Ints, float]:
    """Return the graph's class, and -2 log of the prior probability of all its members.

    An arrow at a channel with a hidden cause is part of a collider, or follows from one.
    """
    nodes, cost = len(graph), prior.graph_cost(graph, len(graph) - 1)
    confounded, marks = np.zeros(nodes, np.bool_), np.zeros(graph.shape, np.bool_)
    for i in range(nodes):
        for j in range(nodes):
            confounded[i] |= graph[i, j] == HIDDEN
            cost += surcharge[i, j] * (graph[i, j] > 0) / max(graph[i, j], 1)
    for i in range(nodes):
        for j in range(nodes):
            if graph[i, j] == ARROW:
                fixed = settled[i, j] or confounded[i] or confounded[j]
                for k in range(nodes):
                    apart = k != i and graph[i, k] != ARROW and graph[k, i] != ARROW
                    fixed |= graph[k, j] == ARROW and apart
                marks[i, j], marks[j, i] = True, not fixed
    marks, pattern = propagate(marks), graph.copy()
    # The class's size: exact for trees and cliques of undirected edges, else a little high.
    root = np.arange(nodes)
    for j in range(nodes):
        parents = 0
        for i in range(nodes):
            if graph[i, j] == ARROW and marks[j, i]:
                pattern[j, i], parents, old, new = ARROW, parents + 1, root[i], root[j]
                for k in range(nodes):
                    root[k] = new if root[k] == old else root[k]
        cost -= 2 * math.log(max(parents, 1))
    for j in range(nodes):  # any node of a component can come first
        members = 0
        for k in range(nodes):
            members += root[k] == j
        cost -= 2 * math.log(max(members, 1))
    return pattern, cost
