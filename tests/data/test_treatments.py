"""Each kind of column reaches the working scale as its generating model says it should."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mc2vae_plugin.data.study import read_study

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
    assert_allclose(z, zscore(x), atol=1e-9)
    assert info.keeps_shape
    assert set(table.treatment) == {"continuous"}


def test_curved_columns_with_additive_noise_are_left_alone(rng, zscore):
    s = rng.normal(size=N)
    x = zscore(np.c_[np.tanh(s), s**2, np.abs(s), np.maximum(s, 0)]) + rng.normal(0, 0.4, (N, 4))
    assert_allclose(treat(x)[0], zscore(x), atol=1e-9)


@pytest.mark.parametrize("strength", [0.5, 1, 2])
def test_an_assays_skew_is_undone_at_any_sign_and_offset(strength, rng, zscore):
    x = zscore(measured(rng.normal(size=N), rng))
    signs = np.array([1, -1, 1, -1, 1])
    z, table, info = treat(signs * 30 * np.exp(strength * x) + [0, 5, -400, 1e4, 7])
    assert set(table.treatment) == {"log"}
    assert not info.keeps_shape
    assert ((z * x * signs).mean(axis=0) > 0.995).all()


def test_one_column_channels_tell_skewed_noise_from_skewed_assays(rng):
    chain = np.triu(np.ones((4, 4)))
    additive = np.c_[rng.normal(size=N), rng.exponential(size=(N, 3))] @ chain
    assert set(read_study(additive)[1].table.treatment) == {"continuous"}
    lognormal = np.exp(0.6 * rng.normal(size=(N, 4)) @ chain)
    assert set(read_study(lognormal)[1].table.treatment) == {"log"}


def test_wild_cells_and_rows_become_gaps_and_leave_the_scale_alone(rng, zscore):
    x = measured(rng.normal(size=N), rng)
    wild = np.zeros(x.shape, dtype=bool)
    wild[:10] = wild[[50, 60, 70], [0, 1, 2]] = True
    dirty = np.where(wild, x + rng.choice([-1, 1], x.shape) * rng.uniform(12, 60, x.shape), x)
    dirty[50, 0] = 1e300
    z, table, info = treat(dirty)
    assert_allclose(z, zscore(np.where(wild, np.nan, x)), atol=1e-9)
    assert table.note[0] == "11 wild value(s) read as missing"
    assert info.keeps_shape


def test_a_subject_who_is_far_out_in_every_column_is_wild(rng, zscore):
    x = zscore(measured(rng.normal(size=N), rng, noise=1.5))
    x[:10] += 5.5
    cohort, schema = read_study({"x": x}, min_channels=1)
    expected = zscore(np.r_[np.full((10, 5), np.nan), x[10:]])
    for study in (cohort, schema.prepare({"x": x}).cohort):
        assert_allclose(study.sample.channels["x"], expected, atol=1e-9)


def test_a_distant_subgroup_is_not_wild(rng):
    x = measured(rng.normal(size=N) + 40 * (np.arange(N) < 0.09 * N), rng)
    assert not np.isnan(treat(x)[0]).any()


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


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (np.arange(N) % 7 + 1, [-99]),
        (np.arange(N) % 7 + 1, [98, 99, -9]),
        (np.arange(N) % 5 + 1, [9] * 4),
        (np.arange(N) % 60 + 18, [-1] * 4),
        (np.arange(N) % 300, [-99] * 4),
        (np.linspace(-400, 400, N), [-99] * 4),
        (np.arange(N) % 100, []),
        (np.arange(N) % 9 + 1, []),
        (np.arange(N) % 7 - 3, []),
        (np.arange(N) % 400 - 200, []),
    ],
)
def test_evident_codes_and_nothing_else_are_read_as_missing(values, codes):
    z, table, _ = treat(np.r_[codes, values])
    assert np.flatnonzero(np.isnan(z)).tolist() == list(range(len(codes)))
    assert ("read as missing" in table.note[0]) == bool(codes)


def test_declarations_override_what_is_evident():
    frame = pd.DataFrame({"a": [-99, *range(1, 8)] * 5, "b": ["refused", *"1234566"] * 5})
    z, *_ = treat(frame, missing={"b": ["Refused", 3]}, column_types={"a": "continuous"})
    assert np.isnan(z).sum(axis=0).tolist() == [0, 10]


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
