"""One score for every graph: -2 log posterior, from the likelihood, the prior and three more terms.

Those for curved mechanisms, non-Gaussian noise and experiments are in `curves`, `shapes` and
`invariance`.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.structure import likelihood, prior
from mc2vae_plugin.structure.classes import classify
from mc2vae_plugin.structure.curves import Bends, CurveTerm
from mc2vae_plugin.structure.invariance import InvarianceTerm
from mc2vae_plugin.structure.moves import Neighbourhood
from mc2vae_plugin.structure.parameters import (
    ARROW,
    HIDDEN,
    Problem,
    free_parameters,
    starting_values,
)
from mc2vae_plugin.structure.prediction import Base, Trial
from mc2vae_plugin.structure.prices import edge_prices, surcharge
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.shapes import ShapeTerm

#: What an entry of a graph counts for: a hidden cause has two.
_SHARE_OF_EDGE = np.array([0, 1, 0.5])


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
    #: Its free parameters, and their values.
    free: Ints
    values: Floats
    #: Each edge's Wald statistic, roughly; a hidden cause's is in one of its two entries.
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
        self.problem = Problem.of(sample.moments)
        self.channels = len(sample.moments.sizes)
        self.required = np.pad(knowledge.required, (0, 1))
        # The hidden cause of many pays as well, or it would be the cheaper reading.
        self._surcharge = np.pad(surcharge(sample, roughness), (0, 1), "median")
        self.prices = edge_prices(sample, knowledge) + self._surcharge
        self.invariance = sample.experiment and InvarianceTerm(
            sample, sample.experiment, curves.features
        )
        self.by_experiment = np.zeros(self.required.shape, dtype=bool)
        self.by_experiment[:-1, :-1] = self.invariance.settled if self.invariance else False
        self._known = self.required | (math.inf == self.prices[0].T) | self.by_experiment

    def describe(self, graph: Ints) -> Described:
        """Work out the graph's class, and the terms of its score that need no fit."""
        bends = self.curves(graph)
        cost, by_shape = self.shapes(graph, bends.curved)
        pattern, log_size = classify(graph, self._known | by_shape | bends.curved)
        cost += prior.graph_cost(graph) - 2 * log_size + bends.cost
        cost += self._surcharge.ravel().dot(_SHARE_OF_EDGE[graph.ravel()])
        cost += self.invariance(graph, bends.curved) if self.invariance else 0
        return Described(graph, pattern, cost, bends, by_shape)

    def fit(self, described: Described, start: Floats) -> Scored:
        """Score a graph, from a guess at its free parameters or at the latents' covariance."""
        graph, bends = described.graph, described.bends
        problem, free = self._straightened(bends), free_parameters(self.problem, graph)
        if start.ndim == 2:
            start = starting_values(problem, graph, free, start)
        point, values, curvature = likelihood.fit(problem, free, start)
        cost, strength = prior.weight_cost(
            problem, point, free, curvature, bends.sizes, self.required
        )
        score = point.loss + described.cost + (cost if cost < math.inf else math.inf)
        slope = point.precision if bends.mix is None else bends.mix @ point.precision @ bends.mix.T
        return Scored(described, score, free, values, strength, slope)

    def point(self, scored: Scored) -> likelihood.Point:
        """Return a fitted graph's parameters as matrices, and what they imply."""
        problem = self._straightened(scored.described.bends)
        return likelihood.evaluate(problem, scored.free, scored.values)

    def neighbourhood(self, scored: Scored, lenient: bool) -> Neighbourhood:
        """Return the moves from a fitted graph.

        If `lenient`, a weak edge stays unless the move halves its strength. Otherwise
        the `weak` family misses 0.4 more links a study.
        """
        graph, bends, prices = scored.described.graph, scored.described.bends, self.prices.copy()
        # The prior's odds that one more link is a hidden cause
        arrows, hidden = np.count_nonzero(graph == ARROW), np.count_nonzero(graph == HIDDEN) / 2
        prices[1] -= 2 * math.log((hidden + 1) / (arrows + prior.DIRECTNESS))
        to_stay = np.where(graph == HIDDEN, prices[1], prices[0])
        if lenient:
            to_stay = np.minimum(to_stay, (scored.strength + scored.strength.T) / 2)
        to_stay[bends.curved], to_stay[self.required] = 0, -math.inf
        problem, point = self._straightened(bends), self.point(scored)
        widest = max(self.sample.moments.sizes)
        grams = likelihood.tangents(problem, point, 2 * widest)
        base = Base(problem, graph, point.theta, grams, prices, to_stay)
        return Neighbourhood(base, Trial.of(base, widest, len(scored.free)))

    def _straightened(self, bends: Bends) -> Problem:
        """Return the problem that is left once the scores are freed of these bends."""
        return self.problem if bends.total is None else self.problem._replace(total=bends.total)
