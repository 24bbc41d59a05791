import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import (
    InputError,
    Mechanism,
    Mixture,
    NotIdentifiedError,
    Rescale,
    Shift,
    discover,
)
from mc2vae_plugin.results.queries import fitted_model


def with_gaps(data, seed=0):
    rng = np.random.default_rng(seed)
    return {
        name: x.mask((rng.random(x.shape) < 0.1) | (rng.random((len(x), 1)) < 0.25))
        for name, x in data.items()
    }


def latent_of(study, table):
    """Read a latent off a table with the true loadings: unbiased, with noise of variance 0.11."""
    weights = study.slopes / study.noise_sd**2
    return (table.to_numpy() - 50) @ weights / (study.slopes @ weights)


def test_imputation_is_within_two_percent_of_the_true_conditional_mean(funnel):
    study, result = funnel
    gappy = with_gaps({name: x.iloc[:1500] for name, x in study.data.items()})
    filled = result.model.impute(gappy)
    given, ours, truth = (
        (np.hstack([d[name][:1500] for name in "abcd"]) - 50) / np.tile(study.noise_sd, 4)
        for d in (gappy, filled, study.data)
    )
    latents = [[1, 0, 0.6, 0.42], [0, 1, -0.5, -0.35], [0.6, -0.5, 1, 0.7], [0.42, -0.35, 0.7, 1]]
    loadings = study.slopes / study.noise_sd
    covariance = np.kron(latents, np.outer(loadings, loadings)) + np.eye(24)
    best = given.copy()
    for row, seen in zip(best, ~np.isnan(given), strict=True):
        row[~seen] = covariance[~seen][:, seen] @ np.linalg.solve(
            covariance[seen][:, seen], row[seen]
        )
    assert ((ours - truth) ** 2).sum() < 1.02 * ((best - truth) ** 2).sum()
    assert np.array_equal(ours[~np.isnan(given)], given[~np.isnan(given)])


def test_answers_do_not_depend_on_the_chunk_size(funnel, monkeypatch):
    study, result = funnel
    gappy = with_gaps({name: x.iloc[:50] for name, x in study.data.items()})
    whole = result.model.impute(gappy), result.model.counterfactual(gappy, {"a": 1})
    monkeypatch.setattr(fitted_model, "_CELLS_AT_ONCE", 16 * 7)
    chunked = result.model.impute(gappy), result.model.counterfactual(gappy, {"a": 1})
    for one, other in zip(whole, chunked, strict=True):
        pd.testing.assert_frame_equal(one["d"], other["d"])


def test_a_missing_channel_is_imputed_along_the_curve(bowl):
    study, result = bowl
    guess = result.model.impute({"a": study.data["a"]})["b"]
    assert np.corrcoef(latent_of(study, guess), study.latents["b"])[0, 1] > 0.6


def test_reconstruction_removes_the_noise(funnel):
    study, result = funnel
    clean = 50 + np.outer(study.latents["c"], study.slopes)
    error = (result.model.reconstruct(study.data)["c"] - clean).std() / study.noise_sd
    assert (error < 0.5).all()


def test_samples_have_the_moments_of_the_data(funnel):
    study, result = funnel
    real, fake = (pd.concat(d.values(), axis=1) for d in (study.data, result.model.sample(20000)))
    assert list(fake) == list(real)
    assert np.abs((fake.mean() - real.mean()) / real.std()).max() < 0.05
    assert np.abs(fake.std() / real.std() - 1).max() < 0.04
    assert np.abs(fake.corr() - real.corr()).max(axis=None) < 0.06


@pytest.mark.parametrize(
    ("do", "mean", "variance", "with_a"),
    [
        ({"c": -1}, -1, 0, 0),
        ({"c": Shift(2)}, 2, 1, 0.6),
        ({"c": Rescale(2)}, 0, 0.61 + 4 * 0.39, 0.6),
        ({"c": Mechanism(lambda parents: 1 + parents["b"] ** 2)}, 2, 2 + 0.39, 0),
        (Mixture([{"c": 2}, {}], [1, 3]), 0.5, 0.75 + 0.75, 0.45),
    ],
)
def test_each_kind_of_intervention_has_its_worked_moments(funnel, do, mean, variance, with_a):
    study, result = funnel
    sampled = result.model.sample(20000, do=do)
    a, c, d = (latent_of(study, sampled[name]) for name in "acd")
    sign = study.sign(result, "c")
    assert c.mean() * sign == pytest.approx(mean, abs=0.08)
    assert c.var() - 0.113 == pytest.approx(variance, abs=0.03, rel=0.08)
    assert np.cov(a, c)[0, 1] == pytest.approx(with_a, abs=0.06)
    assert d.mean() * sign == pytest.approx(0.7 * mean, abs=0.1)
    assert sampled["a"].equals(result.model.sample(20000)["a"])


def test_a_counterfactual_moves_descendants_by_the_worked_amount(funnel):
    study, result = funnel
    before = with_gaps(study.data)
    after = result.model.counterfactual(before, do={"c": Shift(study.sign(result, "c"))})
    assert after["a"].equals(before["a"]) and after["b"].equals(before["b"])
    for name, effect in {"c": 1, "d": 0.7}.items():
        change = after[name] - before[name]
        assert after[name].isna().equals(before[name].isna())
        assert np.allclose(change.mean() / study.slopes, effect, atol=0.07)
        assert (change.std() < 1e-9).all()


def test_a_hard_counterfactual_matches_each_subjects_true_one(funnel):
    study, result = funnel
    after = result.model.counterfactual(study.data, do={"a": 0})["d"]
    truth = study.data["d"] + np.outer(-0.42 * study.latents["a"], study.slopes)
    assert ((after - truth).std() < 0.4 * (study.data["d"] - truth).std()).all()


def test_samples_follow_the_curve(bowl):
    study, result = bowl
    left, middle, right = (
        latent_of(study, result.model.sample(4000, do={"a": value})["c"]).mean()
        for value in (-1.5, 0.5, 1.5)
    )
    assert (left - middle, right - middle) == pytest.approx((0.98, 0.98), abs=0.15)


def test_a_question_that_hangs_on_an_undirected_edge_is_refused(chain):
    study, result = chain
    with pytest.raises(NotIdentifiedError, match=r"a -- b.*required=\[\('a', 'b'\)\]"):
        result.model.sample(10, do={"a": 1})
    with pytest.raises(NotIdentifiedError, match="b -- c"):
        result.model.counterfactual(study.data, do={"a": 1, "b": 1})
    for do in ({"alone": 1}, {"a": 1, "b": 1, "c": 1}):
        assert len(result.model.sample(10, do=do)["a"]) == 10


@pytest.mark.parametrize(
    ("do", "message"),
    [
        ({"C": 1}, "Did you mean 'c'"),
        ({"c": "high"}, "is not one of its values"),
        ({"c": np.nan}, "finite number"),
        (["c"], "must be a mapping"),
        ({"c": Mechanism(lambda parents: parents["d"])}, r"its parents, \['a', 'b'\]"),
        ({"c": Mechanism(lambda parents: parents["a"].where(parents["a"] > 0))}, "NaN"),
    ],
)
def test_a_bad_intervention_is_named(funnel, do, message):
    with pytest.raises(InputError, match=message):
        funnel[1].model.sample(50, do=do)


def test_a_second_latent_has_its_own_name_and_effects(simulate):
    study = simulate({"u": {}, "v": {}, "b": {"u": 0.8}, "c": {"v": 0.6}}, n=3000)
    data = {"a": pd.concat([study.data["u"], study.data["v"]], axis=1)}
    data |= {"b": study.data["b"], "c": study.data["c"]}
    result = discover(data, knowledge={"tiers": [["a"], ["b", "c"]]})
    assert list(result.latents) == ["a", "a.2", "b", "c"]
    for outcome, truth in {"b": 0.8, "c": 0.6}.items():
        size = np.hypot(*(result.effect(cause, outcome).estimate for cause in ("a", "a.2")))
        assert size == pytest.approx(truth, abs=0.05)
    assert list(result.edges["weight"]) == pytest.approx([0.8, 0.6], abs=0.05)
    change = result.model.counterfactual(data, do={"a.2": Shift(1)})["c"] - data["c"]
    expected = result.effect("a.2", "c").estimate * study.sign(result, "c")
    assert np.allclose(change.mean() / study.slopes, expected, atol=0.05)


def test_a_baseline_says_that_it_has_no_model(funnel):
    result = discover(funnel[0].data, method="pc")
    with pytest.raises(InputError, match="'pc' gives a graph but no generative model"):
        result.model.sample(5)
