import numpy as np
import pytest
from scipy.optimize import minimize

from mc2vae_plugin import kernels
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure import likelihood, rewriting
from mc2vae_plugin.structure.estimate import GraphEstimate, as_matrix
from mc2vae_plugin.structure.parameters import (
    ARROW,
    HIDDEN,
    Problem,
    free_parameters,
    gather,
    residual_weights,
)


def test_kernels_agree_with_numpy():
    rng = np.random.default_rng(0)
    matrix, vector = np.cov(rng.normal(size=(7, 30))), rng.normal(size=7)
    root, solved = matrix.copy(), vector.copy()
    assert kernels.cholesky(root, 7) == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert kernels.inverse(root) == pytest.approx(np.linalg.inv(matrix))
    kernels.solve(root, solved)
    assert solved == pytest.approx(np.linalg.solve(matrix, vector))
    form = kernels.quadratic_form(matrix, vector, 2, 6, np.empty((5, 5)))
    assert form == pytest.approx(vector[2:6] @ np.linalg.solve(matrix[2:6, 2:6], vector[2:6]))
    assert kernels.cholesky(-matrix, 7) == np.inf


@pytest.mark.parametrize("seed", range(4))
def test_fisher_scoring_reaches_what_a_general_optimiser_does(seed, study):
    """The graph has arrows, a hidden cause of a pair, and a hidden cause of four channels."""
    rng = np.random.default_rng(seed)
    dag, confounded = np.zeros((2, 7, 7), bool)
    dag[[0, 4, 1], [4, 5, 6]] = confounded[5, 6] = confounded[6, 5] = True
    member = Member(dag, confounded, np.arange(7) < 4)
    moments = study(member, rng).moments
    total = moments.covariance + moments.error

    def deviance(parameters):
        weights = np.zeros((7, 7))
        weights[dag], noise, shift, shared, loadings = np.split(parameters, [3, 10, 17, 18])
        paths, loadings = np.linalg.inv(np.eye(7) - weights), np.pad(loadings + 0.5, (0, 3))
        noises = np.diag(np.exp(noise)) + confounded * np.tanh(shared) / 2
        model = paths.T @ (noises + np.outer(loadings, loadings)) @ paths
        ratio = np.linalg.solve(model + moments.error + np.diag(shift / 100), total)
        return moments.n * (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - 7) + shift @ shift

    estimate = GraphEstimate(moments, member)
    assert estimate.deviance == pytest.approx(minimize(deviance, np.zeros(22)).fun, abs=0.2)
    assert estimate.degrees_of_freedom == 21 - 8


def test_exact_values_give_least_squares_with_its_standard_error():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(4000)
    values = np.column_stack([x, 0.6 * x + 0.8 * rng.standard_normal(4000)])
    moments, arrow = EvidenceMoments.of_exact(values), np.array([[0, 1], [0, 0]], bool)
    r = np.corrcoef(values.T)[0, 1]
    direct = GraphEstimate(moments, Member.plain(arrow))
    hidden = GraphEstimate(moments, Member(arrow & False, arrow | arrow.T, np.zeros(2, bool)))
    total = [x[1] for x in direct.totals(0)]
    for weight, variance in (direct.direct(0, 1), hidden.confounding(0, 1), total):
        assert weight == pytest.approx(r, abs=1e-3)
        assert variance**0.5 == pytest.approx((1 - r**2) / 4000**0.5, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_turning_an_edge_keeps_the_distribution(seed):
    """Channels have one or two latents, and the first edge becomes each other kind in turn."""
    rng = np.random.default_rng(seed)
    sizes, dag = (2, 1, 2, 1, 1), np.triu(rng.random((5, 5)) < 0.5, 1)
    dag[1, 2] = True
    zeros = np.zeros(7)
    moments = EvidenceMoments(sizes, 500, np.cov(rng.normal(size=(7, 12))), np.eye(7), zeros, zeros)
    problem, graph = Problem.of(moments), as_matrix(Member.plain(dag))
    before = GraphEstimate(moments, Member.plain(dag)).point
    after = before
    for a, b, kind in ((1, 2, HIDDEN), (2, 1, ARROW), (1, 2, ARROW)):
        theta, grams, rows = (
            after.theta.copy(),
            likelihood.tangents(problem, after, 4),
            np.arange(8),
        )
        rewriting.set_aside(problem.owner, grams, rows, a, b)
        arrows = [pair for pair in ((a, b), (b, a)) if graph[pair] == ARROW]
        for pair in arrows + [(a, b)] * (kind == ARROW):
            rewriting.absorb(problem.starts, theta, grams, rows, graph, *pair, np.empty((3, 3)))
        graph[a, b], graph[b, a] = kind, kind & HIDDEN
        free = free_parameters(problem, graph)
        after = likelihood.evaluate(problem, free, gather(theta, free))
        assert after.covariance == pytest.approx(before.covariance)
        afresh = likelihood.tangents(problem, after, 0)
        assert grams[:, rows][:, :, rows] == pytest.approx(afresh[:, :8, :8], abs=1e-6)


def test_residual_weights_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    values, given = rng.normal(size=(40, 6)), (rng.random((6, 6)) < 0.6) & ~np.eye(6, dtype=bool)
    residuals = values @ residual_weights(values.T @ values, given)
    for j, used in enumerate(given.T):
        fitted = values[:, used] @ np.linalg.lstsq(values[:, used], values[:, j])[0]
        assert residuals[:, j] == pytest.approx(values[:, j] - fitted)
