"""The prior against numerical integration and against its own sum."""

import itertools

import numpy as np
import pytest
from scipy import integrate, stats

from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure import likelihood, prior
from mc2vae_plugin.structure.estimate import as_matrix, with_hidden_cause
from mc2vae_plugin.structure.parameters import Problem, free_parameters, starting_values


def cost_of_weights(slopes, n):
    """Return what the prior and Laplace's method add for separate pairs with these exact slopes."""
    size = 2 * len(slopes)
    weights = np.zeros((size, size))
    weights[range(0, size, 2), range(1, size, 2)] = slopes
    paths, zeros = np.eye(size) + weights, np.zeros(size)
    moments = EvidenceMoments((1,) * size, n, paths.T @ paths, np.diag(zeros), zeros, zeros)
    problem, graph = Problem.of(moments), as_matrix(Member.plain(weights != 0))
    free = free_parameters(problem, graph)
    start = starting_values(problem, graph, free, with_hidden_cause(moments, zeros > 0))
    point, _, curvature = likelihood.fit(problem, free, start)
    return prior.weight_cost(problem, point, free, curvature, 0.0 * graph, graph < 0)[0]


def integrated(slopes, n):
    """Return -2 log of the mean likelihood ratio against the best weights, under the prior."""
    centres, total = stats.norm.pdf(prior.CENTRES) / stats.norm.pdf(prior.CENTRES).sum(), 0.0
    for spread, (centre, chance) in itertools.product(
        prior.SPREADS, zip(prior.CENTRES, centres, strict=True)
    ):
        w = np.add.outer(slopes, np.linspace(-6, 6, 401) / n**0.5)
        usual = stats.lognorm.pdf(abs(w), spread, scale=prior.SIZE * np.exp(centre)) / 2
        density = (1 - prior.TAIL) * usual + prior.TAIL * stats.cauchy.pdf(w, scale=prior.SIZE)
        ratio = np.exp(-n * (w - np.array(slopes)[:, None]) ** 2 / 2)
        total += chance / len(prior.SPREADS) * integrate.trapezoid(density * ratio, w).prod()
    return -2 * np.log(total)


@pytest.mark.parametrize(
    "slopes", [[0.7], [-2.5], [0.15], [0.9, -1.1, 1.0], [0.9, -1.1, 1.0, 0.12], [0.15, 0.2, 0.12]]
)
@pytest.mark.parametrize("n", [1500, 20_000])
def test_the_weights_are_integrated_out(slopes, n):
    assert cost_of_weights(slopes, n) == pytest.approx(integrated(slopes, n), abs=0.25)


def test_a_tiny_edge_costs_more_among_strong_ones_than_among_its_like():
    strong, weak = [0.9, -1.1, 1.0, 0.8], [0.15, 0.2, 0.12, 0.1]
    prices = [cost_of_weights([*x, 0.1], 4000) - cost_of_weights(x, 4000) for x in (strong, weak)]
    assert prices[0] > prices[1] + 8


def test_the_prior_over_kinds_of_link_is_that_of_its_story():
    """Each of three pairs is apart, an arrow either way, or confounded; cycles count here."""
    found, expected = [], []
    for kinds in itertools.product(range(4), repeat=3):
        graph = np.zeros((4, 4), np.int8)
        for (a, b), kind in zip([(0, 1), (0, 2), (1, 2)], kinds, strict=True):
            graph[a, b], graph[b, a] = [(0, 0), (1, 0), (0, 1), (2, 2)][kind]
        found.append(np.exp(-prior.graph_cost(graph) / 2))
        links, hidden = np.count_nonzero(kinds), kinds.count(3)
        x = np.linspace(0, 1, 2001)
        linked = stats.beta.pdf(x, 1, prior.SPARSITY) * x**links * (1 - x) ** (3 - links)
        mixed = stats.beta.pdf(x, 1, prior.DIRECTNESS) * x**hidden * (1 - x) ** (links - hidden)
        share = (integrate.trapezoid(mixed, x) + (not hidden)) / 2
        expected.append(integrate.trapezoid(linked, x) * share / 2 ** (links - hidden))
    assert sum(expected) == pytest.approx(1, abs=1e-4)
    assert np.array(found) / sum(found) == pytest.approx(expected, rel=1e-3)
