import copy

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.calibration import calibrate
from mc2vae_plugin.measurement.measure import measure
from mc2vae_plugin.measurement.messages import CohortMessages, as_tensors
from mc2vae_plugin.simulate import Design, simulate


def measured(design, seed=0, **options):
    study = simulate(design, seed)
    return study, measure(read_study(study.data, covariates=study.covariates)[0], **options)


def test_em_agrees_with_the_closed_form_for_one_gappy_variable():
    rng = np.random.default_rng(0)
    values = rng.multivariate_normal([1, -1], [[1, 0.6], [0.6, 2]], 3000)
    values = values[np.argsort(values[:, 0])]
    x, y = values[:, 0], values[:2000, 1].copy()
    values[2000:, 1] = np.nan
    fit = CohortMessages(values, [np.full((1, 1, 1), 1e9)], [slice(0, 1)]).fit_gaussian(
        np.ones(3000)
    )
    slope, intercept = np.polyfit(x[:2000], y, 1)
    left = np.var(y - slope * x[:2000])
    assert fit.mean == pytest.approx([x.mean(), intercept + slope * x.mean()], abs=0.01)
    assert fit.covariance[1] == pytest.approx(
        [slope * x.var(), left + slope**2 * x.var()], abs=0.01
    )


def test_em_finds_where_the_likelihood_of_uneven_evidence_is_flat(rng):
    n, blocks = 400, [slice(0, 2), slice(2, 3)]
    # Typical, noisier, silent about one direction, and absent
    kinds = np.array([[[9, 2], [2, 6]], [[1, 0.3], [0.3, 0.5]], [[2, 2], [2, 2]], np.zeros((2, 2))])
    precisions = [kinds[rng.integers(4, size=n)], rng.choice([8, 0.5, 0], (n, 1, 1))]
    values, weights = rng.normal(size=(n, 4)) @ rng.normal(size=(4, 4)), rng.uniform(1, 3, n)
    values[:, :3] += rng.normal(size=(n, 3))
    values[:80, 3] = np.nan
    fit = CohortMessages(values, precisions, blocks).fit_gaussian(weights)
    slope, information = np.zeros((4, 4)), np.zeros((4, 4))
    for i, share in enumerate(weights / weights.sum()):
        own = block_diag(precisions[0][i], precisions[1][i], 1e7 * (i >= 80))
        inverse = np.linalg.solve(np.eye(4) + own @ fit.covariance, own)
        pull = inverse @ np.nan_to_num(values[i] - fit.mean)
        slope += share * (np.outer(pull, pull) - inverse)
        information += share * inverse
    assert fit.precision == pytest.approx(information, abs=0.01 * information.max())
    assert np.abs(slope).max() < 0.01 * information.max()


@pytest.mark.parametrize("sites", [6, 80])
def test_subjects_of_unknown_site_make_no_link(rng, items, cohort, sites):
    site = rng.integers(sites, size=3000)
    s = rng.standard_normal((3000, 3)) + 2 * rng.standard_normal((sites, 1))[site]
    indicators = np.eye(sites)[site, 1:] - 1 / sites
    indicators[:600] = np.nan
    found = measure(cohort(items(s), covariates=indicators))
    covariance = found.evidence.moments.covariance
    assert covariance / covariance[0, 0] == pytest.approx(np.eye(3), abs=0.1)
    completed = found.model.complete_covariates(torch.as_tensor(indicators))
    assert completed[:600] == pytest.approx(found.model.covariate_mean.expand(600, -1))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"columns": (2, 2)},
        {"private_factors": 2, "columns": (12, 20)},
        {"absent_channels": 0.25, "absent_cells": 0.05},
    ],
    ids=["plain", "two columns", "private factors", "gaps"],
)
def test_the_latents_correlation_is_recovered_without_shrinkage(changes):
    study, found = measured(Design(6000, 4, 5, reliability=(0.65, 0.75), **changes))
    assert np.abs(found.evidence.moments.covariance) == pytest.approx(
        study.latents.corr().abs().to_numpy(), abs=0.06
    )


def test_the_stated_error_is_the_scores_real_error():
    study, found = measured(Design(6000, 4, 5, private_factors=1, columns=(8, 12)))
    truth = study.latents.to_numpy()
    errors = found.evidence.scores * np.sign((found.evidence.scores * truth).sum(axis=0)) - truth
    assert found.evidence.moments.error.diagonal() == pytest.approx(errors.var(axis=0), rel=0.1)


def test_a_wide_channels_fitted_noise_counts_as_error(rng, chain, cohort):
    s = chain(150, 2)
    wide = np.outer(s[:, 0], rng.normal(0, 0.1, 3000)) + rng.standard_normal((150, 3000))
    found = measure(cohort({"wide": wide, "exact": s[:, 1]})).evidence
    achieved = np.corrcoef(found.scores[:, 0], s[:, 0])[0, 1] ** 2
    assert found.moments.error[0, 0] == pytest.approx(1 / achieved - 1, rel=0.25)


def test_bent_columns_do_not_shrink_the_links():
    found, true = [], []
    for seed in range(3):
        design = Design(2000, 10, 15, reliability=(0.9, 0.97), measurement="warped")
        study, fit = measured(design, seed, latents=1)
        found.append(np.abs(np.triu(fit.evidence.moments.covariance, 1)).sum())
        true.append(np.abs(np.triu(study.latents.corr(), 1)).sum())
    assert sum(found) == pytest.approx(sum(true), rel=0.015)


def test_a_bend_of_what_covariates_explain_is_seldom_a_second_latent():
    design = Design(2000, 10, 15, reliability=(0.9, 0.97), measurement="warped", covariates=2)
    assert sum(measured(design)[1].evidence.moments.sizes) <= 11


def test_other_channels_settle_the_noise_of_three_columns_of_which_one_is_idle(
    rng, chain, items, cohort
):
    s = chain(4000)
    data = items(s)
    data["b"] = np.outer(s[:, 1], [1, 0.6, 0]) + 0.7 * rng.standard_normal((4000, 3))
    moments = measure(cohort(data)).evidence.moments
    assert moments.error[1, 1] == pytest.approx(0.49 / 1.36, abs=0.08)
    assert moments.error_sd[1] < 0.03


def test_an_unknown_covariate_is_no_factor(rng, chain, items, cohort):
    age = rng.standard_normal((3000, 1))
    data = {name: x + age * [2, -2, 2, -2, 0] for name, x in items(chain(3000)).items()}
    age[:900] = np.nan
    channels = measure(cohort(data, covariates=age)).model.channels
    assert [(channel.n_latents, channel.n_private) for channel in channels] == [(1, 0)] * 3


def test_a_channel_gets_as_many_latents_as_it_shares():
    rng = np.random.default_rng(0)
    causes = rng.standard_normal((2000, 3))
    blocks = {
        "hub": causes,
        **{f"leaf{k}": causes[:, [k]] + rng.normal(size=(2000, 1)) for k in (0, 1)},
    }
    data = {
        name: s @ rng.normal(size=(s.shape[1], 12)) + rng.normal(size=(2000, 12))
        for name, s in blocks.items()
    }
    cohort = read_study(data)[0]
    found = measure(cohort)
    assert found.evidence.moments.sizes == (2, 1, 1)
    assert found.model.channels[0].n_private == 1
    assert measure(cohort, latents=1).evidence.moments.sizes == (1, 1, 1)
    assert measure(cohort, latents={"hub": 3}).evidence.moments.sizes == (3, 1, 1)


def test_a_bend_is_no_second_latent_with_or_without_a_covariate():
    rng = np.random.default_rng(0)
    age, a, b = rng.standard_normal((3, 2000))
    data = {}
    for name, s in {"a": 0.6 * age + 0.8 * a, "b": 0.5 * age + 0.7 * a + 0.5 * b}.items():
        shapes = np.column_stack([s, -s, np.tanh(s), s**2, np.abs(s), np.cos(s)])
        data[name] = shapes + 0.3 * rng.standard_normal(shapes.shape)
    for covariates in (None, age[:, None]):
        assert measure(read_study(data, covariates=covariates)[0]).evidence.moments.sizes == (1, 1)


@pytest.mark.parametrize(
    ("latents", "message"),
    [(0, "positive"), ("two", "positive"), ({"z": 1}, "not a channel"), ({"a": 4}, "3 usable")],
)
def test_bad_numbers_of_latents_are_refused(latents, message):
    data = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 50, 3)), strict=True))
    with pytest.raises(InputError, match=message):
        measure(read_study(data)[0], latents)


def test_calibration_changes_nothing_that_it_is_given(chain, items, cohort):
    study = cohort(items(chain(200)))
    channels = [
        channel.rescaled(torch.ones(1).double(), 2 * torch.eye(1).double())
        for channel in measure(study).model.channels
    ]
    before = [channel.loadings.clone() for channel in channels]
    found = calibrate(study, channels)
    means = found.messages.posterior_means(found.model)
    assert all(map(torch.equal, before, [channel.loadings for channel in channels]))
    assert np.array_equal(means, found.messages.posterior_means(found.model))
    assert means == pytest.approx(found.model.posterior(*as_tensors(study.sample, "cpu")).mean)
    with pytest.raises(ValueError, match="read-only"):
        found.evidence.scores[0] = 0


@pytest.mark.parametrize("changes", [{}, {"private_factors": 1, "columns": (8, 10)}])
def test_the_staged_fit_is_within_sampling_error_of_the_elbos_optimum(changes):
    study = simulate(Design(1000, 4, 4, **{"columns": (3, 8)} | changes), 0)
    cohort = read_study(study.data)[0]
    model, (xs, c) = copy.deepcopy(measure(cohort).model), as_tensors(cohort.sample, "cpu")
    free = [*model.channel_modules.parameters(), model.layer.noise_root]
    staged = model.elbo(xs, c).sum().item()
    optimiser = torch.optim.LBFGS(
        [p.requires_grad_() for p in free if p.numel()], max_iter=60, line_search_fn="strong_wolfe"
    )

    def loss():
        optimiser.zero_grad()
        value = -model.elbo(xs, c).mean()
        value.backward()
        return value

    optimiser.step(loss)
    gap = model.elbo(xs, c).sum().item() - staged
    # The true parameters themselves lie half a nat a parameter below the optimum.
    assert 0 < gap < 0.1 * sum(p.numel() for p in free)
