import numpy as np
import pytest
import torch
from sklearn.decomposition import FactorAnalysis

from mc2vae_plugin.measurement.basis import CovariateBasis
from mc2vae_plugin.measurement.channel_factors import analyse
from mc2vae_plugin.measurement.factor_analysis import choose_factors, fit_factors


def fit_wide(x):
    return analyse(
        torch.as_tensor(x), CovariateBasis.of(torch.zeros(len(x), 0).double()), wide=True
    ).fit


def columns(rng, n, p, k, size=1.0):
    loadings, noise = size * rng.normal(size=(p, k)), rng.uniform(0.5, 1.5, p)
    factors = rng.standard_normal((n, k))
    x = factors @ loadings.T + noise * rng.standard_normal((n, p))
    return x - x.mean(axis=0), factors, loadings, noise**2


def test_factors_agree_with_scikit_learn():
    x = columns(np.random.default_rng(0), 5000, 9, 2)[0]
    theirs = FactorAnalysis(2, tol=1e-6, svd_method="lapack").fit(x)
    ours = fit_factors(np.cov(x.T, bias=True), 5000, 2)
    assert ours.noise == pytest.approx(theirs.noise_variance_, rel=0.01)
    common = theirs.components_.T @ theirs.components_
    assert ours.loadings @ ours.loadings.T == pytest.approx(common, abs=0.01)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_the_number_of_factors_is_found(k):
    rng = np.random.default_rng(k)
    narrow, wide = columns(rng, 1000, 15, k)[0], columns(rng, 150, 800, k, 0.3)[0]
    assert choose_factors(np.cov(narrow.T), 999).loadings.shape[1] == k
    assert fit_wide(wide).loadings.shape[1] == k


def test_a_wide_channel_knows_how_good_its_scores_are():
    x, factors, _, _ = columns(np.random.default_rng(0), 400, 4000, 1, 0.05)
    fit = fit_wide(x)
    achieved = np.corrcoef(fit.scores[:, 0], factors[:, 0])[0, 1] ** 2
    assert achieved < 0.92
    assert fit.fidelity[0] == pytest.approx(achieved, abs=0.03)


def test_noisy_subjects_are_not_taken_for_factors():
    rng = np.random.default_rng(0)
    x = np.outer(rng.standard_normal(150), rng.normal(0, 0.3, 3000))
    x += rng.lognormal(0, 0.4, (150, 1)) * rng.standard_normal(x.shape)
    assert fit_wide(x).loadings.shape[1] == 1


def test_gaps_that_depend_on_another_column_do_not_bias_the_fit():
    rng = np.random.default_rng(0)
    x, _, loadings, noise = columns(rng, 6000, 6, 1)
    x[:, 1:][(x[:, :1] > 0) & (rng.random((6000, 5)) < 0.6)] = np.nan
    found = analyse(
        torch.as_tensor(x), CovariateBasis.of(torch.zeros(6000, 0).double()), wide=False
    )
    assert found.fit.noise == pytest.approx(noise, rel=0.1)
    assert np.abs(found.fit.loadings) == pytest.approx(np.abs(loadings), abs=0.07)
    assert found.coefficients.abs().max() < 0.06
