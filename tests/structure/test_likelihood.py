import numpy as np
import pytest
from scipy.optimize import minimize

from mc2vae_plugin import kernels
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.simulate.latents import random_dag
from mc2vae_plugin.structure.estimate import estimate_dag


def test_kernels_agree_with_numpy():
    rng = np.random.default_rng(0)
    matrix, vector = np.cov(rng.normal(size=(7, 30))), rng.normal(size=7)
    root, solved = matrix.copy(), vector.copy()
    assert kernels.cholesky(root, 7) == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert kernels.inverse(root) == pytest.approx(np.linalg.inv(matrix))
    kernels.solve(root, solved)
    assert solved == pytest.approx(np.linalg.solve(matrix, vector))
    assert kernels.cholesky(-matrix, 7) == np.inf


@pytest.mark.parametrize("seed", range(4))
def test_fisher_scoring_reaches_what_a_general_optimiser_does(seed, evidence_moments):
    rng = np.random.default_rng(seed)
    moments, dag = evidence_moments(random_dag(5, 5, rng), rng), random_dag(5, 6, rng)
    total = moments.covariance + moments.error

    def deviance(parameters):
        weights = np.zeros((5, 5))
        weights[dag], noise, shift = np.split(parameters, [6, 11])
        paths = np.linalg.inv(np.eye(5) - weights)
        model = paths.T @ np.diag(np.exp(noise)) @ paths + moments.error + np.diag(shift / 100)
        ratio = np.linalg.solve(model, total)
        return moments.n * (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - 5) + shift @ shift

    estimate = estimate_dag(moments, dag)
    assert estimate.deviance == pytest.approx(minimize(deviance, np.zeros(16)).fun, abs=0.2)
    assert estimate.degrees_of_freedom == 4


def test_exact_values_give_least_squares_with_its_standard_error():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(4000)
    values = np.column_stack([x, 0.6 * x + 0.8 * rng.standard_normal(4000)])
    estimate = estimate_dag(EvidenceMoments.of_exact(values), np.array([[0, 1], [0, 0]], bool))
    r = np.corrcoef(values.T)[0, 1]
    assert estimate.weights[0, 1] == pytest.approx(r, abs=1e-3)
    spread = estimate.draw_weights(4000, rng)[:, 0, 1].std()
    assert spread == pytest.approx((1 - r**2) / 4000**0.5, rel=0.05)
