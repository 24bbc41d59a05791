"""A few contrasts must adjust for many conditions as an indicator for each would."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from mc2vae_plugin import InputError, discover, load
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.measurement.measure import measure

ROWS, SITES = 2000, 200
SITE = np.arange(ROWS) % SITES
CHAIN = {frozenset("ab"), frozenset("bc")}


def chain(seed=0, bend=0.0):
    """a -> b -> c in sites of ten, which shift every latent and column."""
    rng = np.random.default_rng(seed)
    age, s, columns = rng.normal(size=ROWS), 0, {}
    for name in "abc":
        s = 1.2 * s + bend * age**2 + rng.normal(size=ROWS) + rng.normal(size=SITES)[SITE]
        for j in range(6):
            columns[f"{name}_{j}"] = s + rng.normal(size=ROWS) + rng.normal(size=SITES)[SITE]
    return pd.DataFrame(columns).assign(age=age, site=SITE)


def links(frame):
    edges = discover(frame, "prefix", conditions="site", covariates=["age"], bootstrap=0).edges
    return set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))


def residuals(x, covariates, weights):
    basis, roots = np.column_stack([np.ones(len(x)), covariates]), np.sqrt(weights)[:, None]
    return x - basis @ np.linalg.lstsq(basis * roots, x * roots)[0]


@pytest.mark.parametrize("weighted", [False, True])
def test_contrasts_leave_the_residuals_that_indicators_do(weighted):
    frame = chain().clip(-5, 5).assign(site=SITE)
    weights = np.random.default_rng(1).uniform(0.5, 2, ROWS) ** weighted
    options = {"covariates": ["age"], "sample_weight": weights, "targets": {"0": "a"}}
    cohort, schema = read_study(frame, "prefix", conditions="site", **options)
    assert len(cohort.covariates) < 10
    x = schema.scales["b"].apply(frame.filter(like="b_").to_numpy())
    expected = residuals(x, np.column_stack([frame["age"], np.eye(SITES)[SITE]]), weights)
    found = residuals(cohort.sample.channels["b"], cohort.sample.covariates, weights)
    assert np.median(np.abs(found - expected)) < 0.005  # the sites of a few far values differ


def test_every_condition_costs_a_degree_of_freedom():
    cohort, _ = read_study(chain(), "prefix", conditions="site", covariates=["age"])
    assert measure(cohort).evidence.moments.n == pytest.approx(ROWS - SITES - 1)


def test_gaps_in_small_conditions_make_no_false_link():
    frame = chain()
    frame.loc[np.random.default_rng(1).random(ROWS) < 0.6, frame.columns[6:12]] = np.nan
    assert links(frame) == CHAIN


def test_a_slip_is_not_spread_over_its_condition():
    def mates(frame):
        sample = read_study(frame, "prefix", conditions="site", covariates=["age"])[0].sample
        left = residuals(sample.channels["b"], sample.covariates, np.ones(ROWS))
        return left[SITES::SITES].mean() / left.std()

    frame = chain()
    slipped = frame.copy()
    slipped.iloc[0, 6:12] += 10 * -np.sign(frame.iloc[0, 6:12].mean())
    assert mates(slipped) == pytest.approx(mates(frame), abs=0.15)  # a plain mean moves by 0.5


def test_a_curved_covariate_is_adjusted_for_within_conditions():
    assert links(chain(bend=1.5)) == CHAIN


def test_answers_come_with_each_condition_s_own_means(tmp_path):
    frame = chain()
    discover(frame, "prefix", conditions="site", covariates=["age"]).save(tmp_path / "result")
    result = load(tmp_path / "result")
    rebuilt = result.model.reconstruct(frame)["a"]
    assert_allclose(rebuilt.groupby(SITE).mean(), frame.iloc[:, :6].groupby(SITE).mean(), atol=0.3)
    assert list(result.covariate_effects.index) == ["age"]
    assert result.model.encode(frame.drop(columns="site")).notna().all(axis=None)
    assert len(result.model.sample(5, seed=0)["a"]) == 5


def test_a_trial_in_many_small_sites_agrees_with_a_regression_on_their_indicators():
    frame, site = chain().drop(columns=["age", "site"]), np.arange(ROWS) % 400
    frame["arm"] = np.random.default_rng(1).integers(2, size=ROWS)
    frame["y"] = 0.5 * frame["arm"] + frame["a_0"] + np.random.default_rng(2).normal(size=ROWS)
    channels = {"arm": ["arm"], "b": [f"b_{j}" for j in range(6)], "y": ["y"]}
    result = discover(frame, channels, conditions=site, knowledge={"randomised": ["arm"]})
    effect = result.effect("arm", "y", between=(0, 1))
    fit = sm.OLS(frame["y"], np.column_stack([frame["arm"], np.eye(400)[site]])).fit()
    assert (effect.low, effect.high) == pytest.approx(tuple(fit.conf_int().iloc[0]), abs=0.008)


@pytest.mark.parametrize("sites", [5, SITES])
def test_a_covariate_that_the_conditions_fix_has_no_effect_of_its_own(sites):
    frame = chain().assign(site=SITE % sites, altitude=np.sqrt(SITE % sites))
    result = discover(frame, "prefix", conditions="site", covariates=["age", "altitude"])
    assert result.covariate_effects.isna().all(axis=1).to_dict() == {"age": False, "altitude": True}


def test_a_channel_that_the_conditions_fix_is_refused():
    frame = chain().assign(d_0=SITE % 7 * 1.5, d_1=np.sqrt(SITE))
    with pytest.raises(InputError, match=r"'d'.*constant within each condition"):
        read_study(frame, "prefix", conditions="site", covariates=["age"])
