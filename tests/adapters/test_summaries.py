import numpy as np
import pytest
from sklearn.decomposition import FactorAnalysis

from mc2vae_adapters.adjustment import adjusted_channels, fill_absent
from mc2vae_adapters.summaries import factor_score, first_component
from mc2vae_plugin import discover
from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError


def one_factor(n, p):
    rng = np.random.default_rng(0)
    latent, loadings = rng.standard_normal(n), rng.uniform(-0.5, 1, p)
    x = np.outer(latent, loadings) + rng.uniform(0.5, 2, p) * rng.standard_normal((n, p))
    return latent, x - x.mean(axis=0)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


@pytest.mark.parametrize("shape", [(200, 1), (200, 8), (40, 300), (510, 520)])
def test_first_component_is_the_leading_singular_vector_and_rises_with_the_columns(shape):
    _, x = one_factor(*shape)
    score = first_component(x)
    assert abs(correlation(score, np.linalg.svd(x, False)[0][:, 0])) == pytest.approx(1)
    assert correlation(score, x.sum(axis=1)) > 0
    assert correlation(score, first_component(x[::-1, ::-1])[::-1]) == pytest.approx(1)


@pytest.mark.parametrize("shape", [(3000, 12), (300, 200)])
def test_factor_score_agrees_with_scikit_learn(shape):
    _, x = one_factor(*shape)
    score, error = factor_score(x)
    theirs = FactorAnalysis(1, random_state=0).fit(x)
    assert abs(correlation(score, theirs.transform(x)[:, 0])) > 0.998
    precision = (theirs.components_**2 / theirs.noise_variance_).sum()
    assert error == pytest.approx(1 / precision, rel=0.1)


@pytest.mark.parametrize("summary", ["pca", "mean", "factor", "vae"])
def test_each_summary_tracks_the_latents(summary, draw):
    study = draw(n=120, noise=0.5)
    latents = discover(study.data, method="pc", summary=summary).latents
    assert latents.corrwith(study.latents).min() > 0.9
    assert latents.std(ddof=0).to_numpy() == pytest.approx(1)


def test_a_function_gets_each_channel(clean):
    latents = discover(clean.data, method="pc", summary=lambda x: -x[:, 2:3]).latents
    assert latents["tau"].corr(clean.data["tau"]["tau_2"]) == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        ("median", "must be one of"),
        (lambda x: x, r"channel 'tau' must be one finite number.*\(1000, 5\)"),
        (lambda x: np.ones(len(x)), "channel 'tau' is constant"),
        (lambda x: np.arange(len(x)), "determine one another"),
    ],
)
def test_a_bad_summary_is_refused(summary, message, clean):
    with pytest.raises(InputError, match=message):
        discover(clean.data, method="boss", summary=summary)


def test_covariates_are_regressed_out_over_each_columns_observed_cells():
    rng = np.random.default_rng(0)
    covariates = rng.standard_normal((300, 2))
    x = covariates @ rng.standard_normal((2, 3)) + rng.standard_normal((300, 3))
    x[rng.random(x.shape) < 0.15] = np.nan
    x[:30] = np.nan
    cohort = Cohort.from_batch(Batch({"a": x}, covariates), (ChannelInfo("a", tuple("xyz")),))
    (channel,) = adjusted_channels(cohort)
    seen = ~np.isnan(x[:, 1])
    design = np.column_stack([np.ones(300), covariates])[seen]
    expected = x[seen, 1] - design @ np.linalg.lstsq(design, x[seen, 1])[0]
    assert channel.spread(channel.columns)[seen, 1] == pytest.approx(expected, abs=1e-3)


def test_filling_keeps_the_covariance_when_absence_depends_on_another_channel():
    covariance = np.array([[1, 0.7, 0.3], [0.7, 1, 0.5], [0.3, 0.5, 1]])
    values = np.random.default_rng(1).multivariate_normal(np.zeros(3), covariance, 20_000)
    values[values[:, 0] > 0.6, 1] = np.nan
    assert np.cov(fill_absent(values, seed=0).T) == pytest.approx(covariance, abs=0.04)
