from dataclasses import replace

import numpy as np
import pytest

from mc2vae_plugin import discover
from mc2vae_plugin.measurement import calibration, weights
from mc2vae_plugin.measurement.measure import measure

N = 2000


@pytest.mark.parametrize("noise", ["standard_normal", "exponential"])
def test_nobody_is_odd_in_a_sound_study_even_with_skewed_noise(rng, chain, items, cohort, noise):
    found = measure(cohort(items(chain(N, 5, getattr(rng, noise)))))
    assert (found.evidence.weights == 1).all()


@pytest.mark.parametrize("signs", [1, [1, -1, 1, -1, 1]], ids=["along loadings", "across"])
@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_subjects_who_are_off_everywhere_make_no_link(rng, items, cohort, signs, gaps):
    s = rng.standard_normal((N, 4))
    data = {name: x * signs for name, x in items(s).items()}
    for x in data.values():
        x[:20] += 6 if signs == 1 else 30
    data["a"][rng.random(N) < gaps] = np.nan
    found = measure(cohort(data))
    assert set(found.odd_subjects[0]) == set(range(20))
    assert np.isnan(found.evidence.residuals[:20]).all()
    assert found.evidence.moments.n == pytest.approx(N - 21, abs=2)
    assert found.evidence.moments.covariance == pytest.approx(np.corrcoef(s[20:].T), abs=0.04)


def test_a_slip_in_one_channel_is_odd_but_a_high_marker_with_effects_is_not(chain, items, cohort):
    s = chain(N)
    s[:40, 1] += 14
    assert set(measure(cohort(items(s))).odd_subjects[0]) == set(range(40))
    s[:40, 2] += 2
    assert len(measure(cohort(items(s))).odd_subjects[0]) < 4


def test_a_subpopulation_keeps_its_weight(chain, items, cohort):
    s = chain(N)
    s[: N // 20] += 12
    assert not len(measure(cohort(items(s))).odd_subjects[0])


def test_a_rare_level_is_not_odd(chain, items, cohort):
    data = items(chain(N)) | {"rare": np.arange(N) < 10}
    assert not len(measure(cohort(data, discrete=["rare"])).odd_subjects[0])


def test_odd_subjects_beyond_the_sample_are_found(chain, items, cohort, monkeypatch):
    for module in (calibration, weights):
        monkeypatch.setattr(module, "SAMPLE_ROWS", N)
    s = chain(3 * N)
    s[::100] += [8, -8, 8]
    whole = cohort(items(s))
    found = measure(replace(whole, sample=whole.sample.take(slice(N))))
    assert set(found.odd_subjects[0]) == set(range(0, 3 * N, 100))
    assert len(found.evidence.weights) == N


@pytest.mark.parametrize("width", [4, 200])
def test_a_survey_weight_counts_like_copies_of_the_row(rng, chain, items, cohort, width):
    s = chain(1000)
    counts = np.where(s[:, 0] * s[:, 2] > 0.5, 4, 1)
    data = items(s, width)
    data["b"][rng.random(1000) < 0.2] = np.nan
    data["c"][rng.random(1000) < 0.2, 0] = np.nan
    weighted = measure(cohort(data, weight=counts / counts.mean())).evidence
    copies = np.corrcoef(s.repeat(counts, axis=0).T)
    assert copies[0, 2] > np.corrcoef(s.T)[0, 2] + 0.2
    assert weighted.moments.covariance == pytest.approx(copies, abs=0.04 if width == 4 else 0.02)
    assert weighted.moments.n == pytest.approx(counts.sum() ** 2 / (counts**2).sum() - 1)
    assert weighted.weights == pytest.approx(counts / counts.mean())


@pytest.mark.parametrize("width", [8, 150])
def test_copies_of_a_row_in_one_group_make_no_leak_and_no_latent(rng, chain, items, cohort, width):
    group = np.arange(300).repeat(10)
    private = rng.standard_normal((5, 300, 1)) * rng.choice([-0.8, 0.8], (5, 1, width))
    data = {
        m: x + h for (m, x), h in zip(items(chain(300, 5), width).items(), private, strict=True)
    }
    once = measure(cohort(data))
    data = {name: x[group] for name, x in data.items()}
    naive, found = (measure(cohort(data, group=g)) for g in (None, group))
    assert naive.leaks or sum(channel.n_private for channel in naive.model.channels) > 20
    assert (found.leaks, found.evidence.moments.sizes) == ((), (1,) * 5)
    assert found.model.channels[0].n_private == once.model.channels[0].n_private
    assert found.evidence.moments.error_sd == pytest.approx(once.evidence.moments.error_sd, rel=0.1)


def test_the_channels_table_follows_the_weights_and_counts_real_factors(rng, chain, items):
    s = chain(4000, 2)
    data = {"a": items(s, 3)["a"], "b": items(s, 200)["b"]}
    # The half that is sampled 99 times too often is noisier.
    data["a"][2000:] += rng.standard_normal((2000, 3))
    found = discover(data, sample_weight=np.repeat([99, 1], 2000), bootstrap=0)
    table = found.diagnostics.channels
    assert table.loc["a", "reliability"] == pytest.approx(3 / 3.65, abs=0.02)
    assert table.loc["a", "variance_explained"] == pytest.approx(1 / 1.65, abs=0.02)
    assert table["private_factors"].tolist() == [0, 0]


def test_lasting_private_factors_of_wide_channels_are_not_shared(rng, chain, items, cohort):
    group = np.arange(30).repeat(40)
    data = items(chain(len(group), 4), 150)
    for x in data.values():
        x += rng.standard_normal((30, 3))[group] @ rng.normal(0, 0.2, (3, 150))
    assert measure(cohort(data, group=group)).evidence.moments.sizes == (1,) * 4


def test_odd_subjects_are_found_where_the_weights_favour_the_middle(chain, items, cohort):
    s = chain(N)
    s[:20] += [8, -8, 8]
    weight = np.exp(-np.abs(s).sum(axis=1).clip(0, 6))
    found = measure(cohort(items(s), weight=weight / weight.mean()))
    assert set(found.odd_subjects[0]) == set(range(20))
