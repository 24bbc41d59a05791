"""Each kind of column reaches the working scale as its generating model says it should."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.data.treatments.steps import Tails

N = 2000


def treat(values, **options):
    """Return one channel's working values, its rows of the table, and its description."""
    cohort, schema = read_study({"x": values}, min_channels=1, **options)
    return cohort.sample.channels["x"], schema.table, cohort.channels[0]


def measured(latent, rng, noise=0.5):
    return np.outer(latent, [1, -1, 0.8, -0.7, 1.2]) + noise * rng.normal(size=(len(latent), 5))


@pytest.mark.parametrize("source", ["exponential", "laplace", "uniform", "normal"])
@pytest.mark.parametrize("noise", [0.1, 0.7])
def test_a_latents_own_shape_is_left_alone(source, noise, rng, zscore):
    x = measured(getattr(rng, source)(size=N), rng, noise)
    z, table, info = treat(x)
    inside = (np.abs(zscore(x)) < 5).all(axis=1)
    assert_allclose(zscore(z[inside]), zscore(x[inside]), atol=1e-9)
    assert_allclose(z, zscore(x), rtol=0.1, atol=0.01)
    assert info.keeps_shape
    assert set(table.treatment) == {"continuous"}


def test_curved_columns_with_additive_noise_are_left_alone(rng, zscore):
    s = rng.normal(size=N)
    x = zscore(np.c_[np.tanh(s), s**2, np.abs(s), np.maximum(s, 0)]) + rng.normal(0, 0.4, (N, 4))
    inside = (np.abs(zscore(x)) < 6).all(axis=1)
    assert_allclose(zscore(treat(x)[0][inside]), zscore(x[inside]), atol=1e-9)


@pytest.mark.parametrize("strength", [0.5, 1, 2])
def test_an_assays_skew_is_undone_at_any_sign_and_offset(strength, rng, zscore):
    x = zscore(measured(rng.normal(size=N), rng))
    signs = np.array([1, -1, 1, -1, 1])
    z, table, info = treat(signs * 30 * np.exp(strength * x) + [0, 5, -400, 1e4, 7])
    assert set(table.treatment) == {"ranked"}
    assert not info.keeps_shape
    assert ((z * x * signs).mean(axis=0) > 0.995).all()


def test_one_column_channels_tell_skewed_noise_from_skewed_assays(rng):
    chain = np.triu(np.ones((4, 4)))
    additive = np.c_[rng.normal(size=N), rng.exponential(size=(N, 3))] @ chain
    assert set(read_study(additive)[1].table.treatment) == {"continuous"}
    lognormal = np.exp(0.6 * rng.normal(size=(N, 4)) @ chain)
    assert set(read_study(lognormal)[1].table.treatment) == {"ranked"}


def test_a_column_skewed_by_a_covariate_stays_linear_in_it(rng):
    dosed = rng.random(N) < 0.15
    x = 4 * dosed + rng.normal(size=N)
    data = {"x": x, "y": x - 4 * dosed + rng.normal(size=N)}
    assert read_study(data, covariates=dosed[:, None])[0].channels[0].keeps_shape


def test_declaring_an_assay_a_log_changes_nothing(rng):
    x = np.exp(measured(rng.normal(size=N), rng))
    assert_allclose(treat(x, column_types={0: "log"})[0], treat(x)[0])
    assert treat(x, column_types={"x": "continuous"})[2].keeps_shape


@pytest.mark.parametrize("slip", [40, 1e6, -1e300])
def test_a_slip_of_the_keyboard_is_pulled_in_and_the_rest_stays_linear(slip, rng, zscore):
    x = measured(rng.normal(size=N), rng)
    x[50, 0], x[60] = slip, 5 * x.std(axis=0)
    cohort, schema = read_study({"x": x}, min_channels=1)
    z, rest = cohort.sample.channels["x"], np.arange(N) != 50
    assert 7 < z[50, 0] * np.sign(slip) < 8.5
    assert_allclose(zscore(z[rest]), zscore(x[rest]), atol=1e-9)
    assert_allclose(schema.prepare({"x": x}).cohort.sample.channels["x"], z, atol=1e-9)
    assert schema.table.note[0] == "1 far value(s) pulled in"
    assert cohort.channels[0].keeps_shape


def test_tails_are_pulled_in_smoothly_and_in_order():
    x = np.array([[-1e9], [-8], [-6], [0], [6 + 1e-4], [8], [12]])
    assert_allclose(Tails(np.array([[-6.0], [6]])).forward(x).T[0], [-8, -7, -6, 0, 6.0001, 7, 7.5])


def test_a_subject_far_out_in_every_column_makes_no_copies(rng):
    x = measured(rng.normal(size=N), rng)
    x[3] = 1e9
    assert treat(x)[0].shape == (N, 5)


def test_a_marker_that_is_high_in_a_few_stays_as_it_is(rng, zscore):
    x = measured(rng.normal(size=N) + 14 * (np.arange(N) < 0.05 * N), rng)
    assert_allclose(treat(x)[0], zscore(x), atol=1e-9)


@pytest.mark.parametrize("share", [0.2, 0.8])
@pytest.mark.parametrize(
    ("levels", "name"),
    [([0, 1], "1"), ([1.0, 2.0], "2"), ([False, True], "1"), (["no", "yes"], "yes")],
)
def test_a_binary_channel_rises_with_its_second_level(levels, name, share, rng, zscore):
    second = rng.random(200) < share
    z, _, info = treat(pd.DataFrame({"v": np.array(levels)[1 * second]}))
    assert_allclose(z[:, 0], zscore(second), atol=1e-9)
    assert (info.level, info.discrete) == (name, True)


def test_a_category_has_the_same_indicators_whichever_level_is_commonest(rng):
    for shares in ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6]):
        info = treat(pd.DataFrame({"diet": rng.choice([*"abc"], 200, p=shares)}))[2]
        assert (info.columns, info.level, info.discrete) == (("diet=b", "diet=c"), None, True)
    assert not treat(rng.normal(size=200))[2].discrete


def test_ordinal_levels_get_their_conditional_normal_means(zscore):
    sizes = np.array([100, 900, 500, 300, 200])
    cuts = stats.norm.ppf(np.r_[0, np.cumsum(sizes)] / N)
    z, table, info = treat(np.repeat([1, 2, 3, 4, 5], sizes))
    assert_allclose(z[:, 0], zscore(np.repeat(stats.truncnorm.mean(cuts[:-1], cuts[1:]), sizes)))
    assert (table.treatment[0], info.keeps_shape) == ("ordinal", False)


def test_a_ceiling_moves_to_the_mean_of_the_tail_that_it_hides(zscore):
    x = stats.norm.ppf((np.arange(N) + 0.5) / N)
    z, table, _ = treat(np.minimum(x, 0.5))
    assert table.treatment[0] == "censored"
    x[0] = stats.truncnorm.mean(-np.inf, stats.norm.ppf(1 / N))
    assert_allclose(z[:, 0], zscore(np.where(x > 0.5, x[x > 0.5].mean(), x)), atol=0.01)


@pytest.mark.parametrize("width", [3, 60])
def test_integers_with_many_levels_stay_linear(width, rng, zscore):
    readings = (rng.normal(size=(N, width)) + rng.uniform(6, 20, width)) * rng.uniform(5, 99, width)
    for x in (rng.integers(0, 86, (N, width)), readings.round()):
        z, _, info = treat(x)
        assert_allclose(z, zscore(x), atol=1e-9)
        assert info.keeps_shape


@pytest.mark.parametrize("levels", [[0, 1], [0, 1, 2], [0, 0, 0, 0, 1, 2, 3], [1, 2, 3, 4, 5]])
def test_a_wide_channel_of_items_is_not_counts(levels, rng):
    assert set(treat(rng.choice(levels, (200, 60)))[1].treatment) <= {"binary", "ordinal"}


@pytest.mark.parametrize("mean", [0.2, 2, 200])
def test_counts_show_the_latent_and_not_the_depth(mean, rng):
    latent, depth = rng.normal(size=600), rng.normal(0, 0.6, 600)
    log_rate = rng.normal(size=300) + np.outer(latent, rng.normal(0, 0.5, 300)) + depth[:, None]
    z, table, info = treat(rng.poisson(mean * np.exp(log_rate) * rng.gamma(5, 0.2, log_rate.shape)))
    components = np.linalg.svd(z, full_matrices=False)[0][:, :3]
    assert "counts" in set(table.treatment)
    assert not info.keeps_shape
    assert np.corrcoef(components[:, 0], latent)[0, 1] ** 2 > 0.9
    assert np.sum((components.T @ stats.zscore(depth)) ** 2) / 600 < 0.03


def test_shallow_subjects_are_no_factors_among_thousands_of_counts(rng):
    z, *_ = treat(rng.poisson(np.outer(rng.lognormal(0, 0.6, 80), rng.lognormal(1, 1, 5000))))
    marchenko_pastur_edge = np.sqrt(z.shape[0]) + np.sqrt(z.shape[1])
    assert np.linalg.norm(z, 2) < 1.06 * marchenko_pastur_edge


def test_high_counts_at_evenly_spread_depths_are_counts(rng):
    x = rng.poisson(np.outer(rng.uniform(0.5, 2, 100), rng.lognormal(7, 1, 80)))
    assert set(treat(x)[1].treatment) == {"counts"}


def test_text_levels_ignore_spaces_and_case_except_in_genotypes():
    frame = pd.DataFrame(
        {"smokes": ["None", "light ", "Light", "NA", "Light"] * 6, "snp": ["AA", "Aa", "aa"] * 10}
    )
    z, _, info = treat(frame)
    assert info.columns == ("smokes=None", "snp=Aa", "snp=aa")
    assert np.isnan(z).sum() == 6


def test_redundant_columns_go_whatever_their_order(rng):
    items = pd.DataFrame(rng.integers(1, 6, (200, 4)), columns=list("abcd")).astype(float)
    items.iloc[:9, 0] = np.nan
    frame = items.assign(total=items.sum(axis=1, skipna=False), one=1.0, none=np.nan)
    for order in (frame.columns, frame.columns[::-1]):
        _, table, info = treat(frame[order])
        assert sorted(info.columns) == list("abcd")
        assert "linear combination" in table.set_index("column").note["total"]


def test_a_wide_channel_loses_only_its_copies(rng):
    x = rng.normal(size=(30, 400))
    _, table, info = treat(np.c_[x, 3 - 2 * x[:, 7]])
    assert len(info.columns) == 400
    assert table.note.iloc[-1] == "duplicate of '7'"


@pytest.mark.parametrize("seed", range(8))
def test_order_sign_units_and_offset_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([40, 300, 1500])
    x = measured(rng.normal(size=n), rng)
    x = np.c_[x[:, 0], np.exp(x[:, 1:3]), np.minimum(x[:, 3], 0.3), np.clip(x[:, 4], -2, 2).round()]
    x[3, 0], x[rng.random(x.shape) < 0.03] = 70, np.nan
    rows, columns, signs = rng.permutation(n), rng.permutation(5), rng.choice([-1, 1], 5)
    moved = (x + rng.normal(0, 50, 5)) * signs * 10.0 ** rng.uniform(-6, 6, 5)
    expected = (treat(x)[0] * signs)[rows][:, columns]
    assert_allclose(treat(moved[rows][:, columns])[0], expected, atol=1e-6)
