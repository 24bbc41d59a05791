"""The panel likelihood, against a slow rewrite."""

from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from mc2vae_plugin.panel.cross_lagged import CrossLagged
from mc2vae_plugin.panel.scores import Scores
from mc2vae_plugin.panel.series import Series


@pytest.mark.parametrize("cells", [10**6, 300])
def test_loss_and_gradient(cells, monkeypatch):
    monkeypatch.setattr("mc2vae_plugin.panel.patterns._CELLS_AT_ONCE", cells)
    rng = np.random.default_rng(0)
    level = rng.integers(-1, 2, (12, 3, 2))
    level[:, 0, 0], level[:3, 2] = 0, -1
    level[7:] = level[6]
    y, drift = np.where(level < 0, np.nan, rng.normal(size=level.shape)), rng.random((12, 3, 2))
    errors, weights = np.array([np.diag([0.2, 0]), np.diag([0.5, 0.3])]), rng.random(12)
    model = CrossLagged(Scores(y, level, errors, np.ones(2), np.ones(2)), drift, weights, True)
    prior = model.prior
    theta = rng.normal(0, 0.5, len(prior.start)) + prior.diagonal

    lags, roots, means = model.series.unpack(theta)
    lasting, noise, start, fresh = (root @ root.T for root in roots)
    noise -= errors[0]  # the white noise takes the place of the least error
    states, covariance = [start], np.zeros((3, 2, 3, 2))
    for _ in range(2):
        states.append(lags.T @ states[-1] @ lags + fresh)
    for s in range(3):
        for t in range(s, 3):
            own = np.kron([[1, s]], np.eye(2)) @ lasting @ np.kron([[1], [t]], np.eye(2))
            block = states[s] @ np.linalg.matrix_power(lags, t - s) + own + noise * (s == t)
            covariance[s, :, t], covariance[t, :, s] = block, block.T
    expected = (((theta - prior.centre) / prior.spread) ** 2).sum() / 2
    expected -= np.log(np.abs(theta[prior.diagonal])).sum()
    for i, seen in enumerate(level.reshape(12, 6) >= 0):
        error = np.diag(errors[level[i], [0, 1], [0, 1]].ravel())
        total = (covariance.reshape(6, 6) + error)[np.ix_(seen, seen)]
        log = multivariate_normal.logpdf((y[i] - drift[i] @ means).ravel()[seen], cov=total)
        expected -= weights[i] * (log + seen.sum() * np.log(2 * np.pi) / 2)
    loss, gradient = model.loss(theta)
    assert_allclose(loss, expected, rtol=1e-4)
    assert_allclose(gradient, approx_fprime(theta, lambda x: model.loss(x)[0]), atol=1e-3)


def test_slopes_are_the_derivatives_of_the_covariance():
    series = Series(3, 2, traits=True)
    theta = np.random.default_rng(0).normal(0, 0.5, series.count + 2)
    numeric = approx_fprime(theta, lambda x: series.covariance(x).ravel()).T[: series.count]
    assert_allclose(series.slopes(theta).reshape(series.count, -1), numeric, atol=1e-5)


@pytest.mark.parametrize("call", [2, 3, 4])
def test_a_trial_step_that_explodes_does_not_end_the_fit(call, monkeypatch):
    rng, y = np.random.default_rng(0), np.zeros((400, 5, 2))
    for t in range(5):
        y[:, t] = 0.8 * y[:, t - 1] + rng.normal(size=(400, 2))
    level, errors = np.zeros(y.shape, dtype=int), 0.01 * np.eye(2)[None]
    scores = Scores(y, level, errors, np.full(2, 0.001), np.ones(2))
    model, calls = CrossLagged(scores, np.ones((400, 5, 1)), np.ones(400), False), count()
    exact = model.loss

    def exploding(theta):
        if next(calls) == call:
            raise np.linalg.LinAlgError
        return exact(theta)

    monkeypatch.setattr(model, "loss", exploding)
    assert_allclose(model.fit(np.arange(400)).value[0], 0.8 * np.eye(2), atol=0.06)
