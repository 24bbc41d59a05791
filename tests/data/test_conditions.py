"""Conditions shift and rescale columns; the working scale takes that out, and gives it back."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mc2vae_plugin import discover, load
from mc2vae_plugin.data.study import read_study

SITE = np.arange(3000) % 3
SPREAD, SHIFT = np.array([1.0, 2.0, 0.5]), np.array([0.0, 3.0, -1.0])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    a = rng.standard_normal(3000)
    latents = {"a": a, "b": 0.8 * a + 0.6 * rng.standard_normal(3000)}
    columns = {
        f"{name}_{j}": s + 0.5 * rng.standard_normal(3000)
        for name, s in latents.items()
        for j in range(4)
    }
    table = pd.DataFrame(columns).mul(SPREAD[SITE], axis=0).add(SHIFT[SITE], axis=0)
    return table.assign(site=np.array(["x", "y", "z"])[SITE])


def spreads(frame, **options):
    cohort, _ = read_study(frame, "prefix", column_types={"a": "continuous"}, **options)
    within = (
        pd.Series(cohort.sample.channels["a"][:, 0]).groupby(cohort.sample.design.condition).std()
    )
    return cohort, (within / within[0]).to_numpy()


def test_spreads_are_evened_out_unless_they_are_evidence(frame):
    assert_allclose(spreads(frame, conditions="site")[1], 1, atol=0.02)
    cohort, kept = spreads(frame, conditions="site", targets={"Y": "b", "z": ["a", "b"]})
    assert_allclose(kept, SPREAD, rtol=0.1)
    assert_array_equal(cohort.sample.design.targets, [[0, 0], [0, 1], [1, 1]])


def test_chance_differences_between_small_conditions_are_left_alone(frame):
    alike = frame[SITE == 0].drop(columns="site")
    ratios = read_study(alike, "prefix", conditions=np.arange(1000) // 10)[1].rescaling.by_channel
    assert np.abs(np.log(ratios["a"][1])).max() < 0.2  # unshrunk, the largest is about 0.9


def test_a_condition_that_is_also_a_covariate_enters_once(frame):
    cohort, schema = read_study(frame, "prefix", conditions="site", covariates=["site"])
    assert len(cohort.covariates) == 2
    assert not schema.notes or "Dropped" not in schema.notes[0]


def test_queries_answer_on_each_condition_s_own_scale(frame, tmp_path):
    aged = frame.assign(age=np.random.default_rng(1).normal(size=3000))
    known = {"required": [("a", "b")]}
    options = {"covariates": ["age"], "knowledge": known, "bootstrap": 0}
    discover(aged, "prefix", conditions="site", **options).save(tmp_path / "result")
    model = load(tmp_path / "result").model
    hidden = aged.assign(b_0=np.nan).drop(columns="age")
    answers = model.impute(hidden)["b"]["b_0"], model.reconstruct(aged)["b"]["b_0"]
    low, high = (model.counterfactual(aged, {"a": x})["b"]["b_0"] for x in (0, 1))
    moves = (high - low).groupby(SITE).mean()
    assert_allclose(moves / moves[0], SPREAD, rtol=0.1)
    for answer in answers:
        assert_allclose(answer.groupby(SITE).mean(), SHIFT, atol=0.15)
        assert_allclose(answer.groupby(SITE).std(), SPREAD, rtol=0.15)


def test_every_batch_of_a_large_study_is_rescaled(frame, monkeypatch):
    monkeypatch.setattr("mc2vae_plugin.data.assembly.SAMPLE_ROWS", 1500)
    cohort = spreads(frame, conditions="site")[0]
    column = np.concatenate([batch.channels["a"][:, 0] for batch in cohort.batches()])
    within = pd.Series(column).groupby(SITE).std()
    assert_allclose(within / within[0], 1, atol=0.1)
