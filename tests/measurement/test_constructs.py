"""Which factors become latents, and what the user may say about them."""

import numpy as np
import pytest

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.measure import measure

N = 4000


def agreement(found, latent, truth):
    return np.corrcoef(found.evidence.scores[:, latent], truth)[0, 1]


@pytest.mark.parametrize(("minor", "latents"), [(0.4, 1), (0.8, 2)])
def test_a_scale_keeps_its_construct_when_only_a_minor_factor_is_strongly_shared(
    rng, items, cohort, minor, latents
):
    mood, somatic, noise = rng.standard_normal((3, N))
    data = items((0.15 * mood + 0.6 * somatic + 0.8 * noise)[:, None])
    data["phq"] = items(mood[:, None], 9)["a"]
    data["phq"][:, :2] += minor * somatic[:, None]
    found = measure(cohort(data))
    assert found.evidence.moments.sizes == (1, latents)
    assert agreement(found, 1, mood) > 0.93
    # Sharing that no latent carries becomes doubt about the score's error.
    assert (found.evidence.moments.error_sd[1] > 0.1) == (latents == 1)


def test_a_dominant_factor_is_private_unless_it_is_linked(rng, items, cohort):
    size, atrophy, *noise = rng.standard_normal((4, N))
    mri = 2 * size[:, None] + np.outer(atrophy, np.resize([1, -1], 20))
    data = {"mri": mri + rng.standard_normal(mri.shape)} | items((atrophy + noise[0])[:, None])
    found = measure(cohort(data))
    assert found.evidence.moments.sizes == (1, 1)
    assert agreement(found, 0, atrophy) > 0.95

    data["height"] = items((0.2 * size + noise[1])[:, None])["a"]
    found = measure(cohort(data))
    assert found.evidence.moments.sizes == (2, 1, 1)
    assert agreement(found, 0, size) > 0.95


def test_sharing_that_one_latent_cannot_carry_pulls_it_to_the_dominant_factor(rng, items, cohort):
    general, contrast, *noise = rng.standard_normal((4, N))
    pressure = general[:, None] + np.outer(contrast, np.repeat([0.6, -0.6], 4))
    data = {"bp": pressure + 0.3 * rng.standard_normal(pressure.shape)}
    partners = [0.25 * (general + 0.8 * contrast), 0.15 * (general - contrast)]
    found = measure(cohort(data | items(np.transpose(partners) + np.transpose(noise))))
    assert found.evidence.moments.sizes == (1, 1, 1)
    assert agreement(found, 0, general) > 0.95  # the most shared direction has 0.8


@pytest.mark.parametrize("correlation", [0.0, 0.3])
def test_unrelated_columns_are_a_block_that_keeps_its_links(rng, items, cohort, correlation):
    age, sex, income, *noise = rng.standard_normal((5, N))
    person = np.column_stack([age, sex > 0, income + correlation * age])
    effects = np.column_stack([0.5 * age + noise[0], 0.5 * (sex > 0) + noise[1]])
    found = measure(cohort({"person": person} | items(effects)))
    assert found.evidence.moments.sizes == (2, 1, 1)
    explained = (found.evidence.moments.covariance[:2, 2:] ** 2).sum(axis=0)
    assert explained == pytest.approx([0.25 / 1.25, 0.0625 / 1.0625], abs=0.025)
    assert "person" in found.notes[0]


def test_a_category_is_exact_although_its_indicators_correlate(rng, items, cohort):
    diet = rng.choice(3, N, p=[0.35, 0.33, 0.32])
    effect = 0.2 * (diet == 1) - 0.2 * (diet == 2) + rng.standard_normal(N)
    found = measure(
        cohort({"diet": np.eye(3)[diet, 1:]} | items(effect[:, None]), discrete=["diet"])
    )
    assert found.evidence.moments.error[0, 0] < 1e-4


def test_columns_whose_difference_others_explain_are_both_latents(rng, cohort):
    light = rng.standard_normal((N, 3))
    sensor = light @ [[1, 1], [1, 0.6], [0.2, 0.9]] + 0.1 * rng.standard_normal((N, 2))
    assert measure(cohort({"light": light, "sensor": sensor})).evidence.moments.sizes == (2, 2)


def test_an_anchor_names_the_factor_and_its_sign(rng, items, cohort):
    first, second, noise = rng.standard_normal((3, N))
    pair = items(np.column_stack([first, -second]), 6)
    data = {"q": np.hstack([pair["a"], pair["b"][:, :4]])} | items((first + noise)[:, None])
    assert agreement(measure(cohort(data)), 0, first) > 0.9
    assert agreement(measure(cohort(data), anchors={" Q": "Q7"}), 0, -second) > 0.9


@pytest.mark.parametrize(("width", "reliability"), [(1, 0.6), (5, 0.6), (5, 0.95)])
def test_a_known_reliability_sets_the_error(rng, chain, items, cohort, width, reliability):
    age = rng.standard_normal((N, 1))
    data = items(chain(N) + 0.5 * age, width)
    found = measure(cohort(data, covariates=age), reliability={"b": reliability})
    error = found.evidence.moments.error[1, 1]
    assert 1 - error / found.evidence.scores[:, 1].var() == pytest.approx(reliability, abs=0.005)


def test_a_balanced_scale_keeps_its_sign_between_samples(chain, items, cohort):
    for _ in range(8):
        s = chain(300, 2)
        data = items(s, 4)
        data["a"] *= [1, -1, -1, 1]
        data["b"] *= [-1, 1, 1, 1]
        found = measure(cohort(data))
        assert min(agreement(found, m, s[:, m]) for m in range(2)) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anchors": {"a": "b0"}}, "Unknown column 'b0'"),
        ({"anchors": "a0"}, "mapping"),
        ({"anchors": {"z": "a0"}}, "not a channel"),
        ({"reliability": {"a": 0}}, "above 0"),
        ({"reliability": {"a": "high"}}, "above 0"),
    ],
)
def test_bad_anchors_and_reliabilities_are_refused(chain, items, cohort, options, message):
    with pytest.raises(InputError, match=message):
        measure(cohort(items(chain(50))), **options)


def test_a_weak_factor_is_no_further_latent_however_well_it_is_predicted(rng, items, cohort):
    trait, style = rng.standard_normal((2, 20_000))
    data = {"q": items(trait[:, None], 30)["a"] + np.outer(style, np.resize([0.1, -0.1], 30))}
    data |= {"trait": trait + 0.2 * rng.standard_normal(20_000), "style": style}
    assert measure(cohort(data)).evidence.moments.sizes == (1, 1, 1)


def test_subjects_who_are_noisy_everywhere_make_no_further_latent(rng, chain, cohort):
    s, spread, data = chain(2000, 8), rng.lognormal(0, 0.6, (2000, 1)), {}
    for m in range(8):
        noise = rng.standard_normal((2000, 3)) @ rng.normal(0, 0.5, (3, 20))
        data[f"c{m}"] = s[:, [m]] + spread * (noise + 0.5 * rng.standard_normal(noise.shape))
    assert measure(cohort(data)).evidence.moments.sizes == (1,) * 8


def test_a_block_that_most_subjects_lack_keeps_its_latents(rng, items, cohort):
    block, noise = rng.standard_normal((2, N, 2))
    data = {"block": np.where(rng.random((N, 1)) < 0.9, np.nan, block)} | items(block + 2 * noise)
    assert measure(cohort(data)).evidence.moments.sizes == (2, 1, 1)


def test_more_linked_channels_than_subjects_still_point_out_the_shared_factor(rng, cohort):
    s, private = rng.standard_normal((2, 60))
    mri = np.outer(private, np.full(20, 2)) + np.outer(s, np.resize([1, -1], 20))
    data = {"mri": mri + 0.5 * rng.standard_normal(mri.shape)}
    data |= {f"m{k}": s + 0.5 * rng.standard_normal(60) for k in range(70)}
    assert abs(agreement(measure(cohort(data)), 0, s)) > 0.9


def test_a_weakly_linked_direction_leaves_doubt_about_the_error(rng, items, cohort):
    doubts = []
    for link in (0.35, 2):
        s, private, noise = rng.standard_normal((3, 300))
        mri = private[:, None] + np.outer(s, np.resize([1, -1], 20))
        data = {"mri": mri + rng.standard_normal(mri.shape), "other": link * s + noise}
        doubts.append(measure(cohort(data)).evidence.moments.error_sd[0])
    assert doubts[0] > 0.02 > doubts[1]
