"""Effects, interventions and tables by condition, in a trial with visits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from mc2vae_plugin import InputError, Knowledge, Shift, discover, load

N, T = 2400, 4
CHANNELS = {"arm": ["arm"], "gene": ["gene"], "a": "a_*", "b": "b_*", "c": "c_*"}
KNOWLEDGE = Knowledge(tiers=[["a"], ["b"], ["c"]], randomised=["arm"])
DESIGN = {"id": "person", "time": "visit"}


def trial(weight=(0.6, 0.6, 0.6), shift=0.0, stretch=1.0):
    """arm -> a -> b within a visit, and a -> c at the next. Traits correlate at 0.5.

    The `weight` of a on b is by site. The last site shifts a, and stretches the noise of b.
    """
    rng = np.random.default_rng(0)
    arm, site, state = rng.random(N) < 0.5, np.arange(N) % 3, np.zeros((N, 3))
    states = []
    for _ in range(T + 10):
        noise = rng.standard_normal((N, 3)) * np.where((site == 2)[:, None], [1, stretch, 1], 1)
        state = state @ [[0.4, 0, 0.4], [0, 0.4, 0], [0, 0, 0.4]] + noise
        state[:, 0] += 0.4 * arm + shift * (site == 2)
        state[:, 1] += np.array(weight)[site] * state[:, 0]
        states.append(state)
    s = np.stack(states[-T:], axis=1) + rng.standard_normal((N, 1, 3))
    s = (s + rng.standard_normal((N, 1, 1))).reshape(-1, 3)
    own = {"person": range(N), "arm": np.where(arm, "drug", "placebo"), "site": site}
    own |= {"gene": rng.normal(size=N), "age": rng.normal(size=N)}
    table = pd.DataFrame(own).loc[np.repeat(range(N), T)].reset_index(drop=True)
    for m, name in enumerate("abc"):
        for j in range(4):
            table[f"{name}_{j}"] = 50 + 10 * s[:, m] + 5 * rng.standard_normal(N * T)
    table["visit"] = np.tile(range(T), N)
    return table[rng.random(N * T) < 0.9], s.std(axis=0)


@pytest.fixture(scope="module")
def frame():
    return trial()[0]


@pytest.fixture(scope="module")
def result(frame):
    return discover(frame, CHANNELS, **DESIGN, covariates=["age"], knowledge=KNOWLEDGE)


def clustered(formula, frame):
    return smf.ols(formula, frame).fit(cov_type="cluster", cov_kwds={"groups": frame["person"]})


@pytest.mark.parametrize("column", ["a_0", "c_1"])
def test_an_arms_effect_is_a_cluster_robust_regression(result, frame, column, tmp_path):
    result.save(tmp_path / "trial")
    effect = load(tmp_path / "trial").effect("arm", column, between=("drug", "placebo"))
    expected = clustered(f"{column} ~ arm + age", frame).conf_int().loc["arm[T.placebo]"]
    assert_allclose([effect.low, effect.high], expected, atol=0.02)
    assert "averaged over all visits" in str(effect)


def test_effects_on_latents_and_of_covariates_count_subjects_and_not_visits(result, frame):
    mean = frame.filter(like="b_").mean(axis=1) / 10 / trial()[1][1]
    expected = clustered("mean ~ arm + age", frame.assign(mean=mean))
    effect = result.effect("arm", "b", between=("drug", "placebo"))
    assert_allclose([effect.low, effect.high], expected.conf_int().iloc[1], atol=0.02)
    mean = frame.filter(like="c_").mean(axis=1) / 10 / trial()[1][2]
    expected = clustered("mean ~ arm + age", frame.assign(mean=mean))
    assert result.covariate_std_errors.loc["age", "c"] == pytest.approx(expected.bse["age"], 0.1)


def test_a_same_visit_effect_is_free_of_traits_and_lags(result):
    sd = trial()[1]
    for outcome, truth in {"b": 0.6 * sd[0] / sd[1], "b_0": 6 * sd[0], "c_0": 0}.items():
        effect = result.effect("a", outcome)
        assert effect.low < truth < effect.high and effect.when == "at the same visit"
        assert effect.estimate == pytest.approx(truth, abs=0.06 if outcome == "b" else 1.2)
    assert result.effect("b", "a").high == 0
    table = result.effects()
    assert "gene" not in {*table["cause"], *table["outcome"]}
    assert table.query("when != 'at the same visit'")["outcome"].tolist() == [*"abc"]


def test_interventions_act_at_the_same_visit_and_an_arm_on_average(result, frame):
    model, sd = result.model, trial()[1]
    moved = model.counterfactual(frame, {"a": Shift(1)})
    assert (moved["b"]["b_0"].to_numpy() - frame["b_0"]).mean() == pytest.approx(6 * sd[0], 0.12)
    assert np.array_equal(moved["c"]["c_0"], frame["c_0"])
    drug, placebo = (model.sample(4000, {"arm": x})["c"]["c_0"] for x in ("drug", "placebo"))
    expected = -clustered("c_0 ~ arm + age", frame).params["arm[T.placebo]"]
    assert (drug - placebo).mean() == pytest.approx(expected, abs=0.5)
    rows = pd.concat(model.sample(20_000).values(), axis=1)[["a_0", "b_0", "c_0"]]
    assert_allclose(rows.corr(), frame[["a_0", "b_0", "c_0"]].corr(), atol=0.03)


def test_what_has_no_meaning_is_refused(result):
    for ask in (lambda: result.effect("gene", "a"), lambda: result.model.sample(5, {"gene": 1})):
        with pytest.raises(InputError, match="cannot be told from those of the subjects' other"):
            ask()
    with pytest.raises(InputError, match="The outcome 'gene' does not change"):
        result.effect("arm", "gene")


def by_site(**how):
    frame, sd = trial(**how)
    return discover(frame, CHANNELS, **DESIGN, conditions="site", knowledge=KNOWLEDGE), sd


def test_a_weight_that_differs_by_site_is_found():
    result, sd = by_site(weight=(0.7, 0.7, 0.2))
    table = result.edges_by_condition.query("source == 'a' and target == 'b'")
    expected = np.array([0.7, 0.7, 0.2]) * sd[0] / sd[1]
    assert table["differs"].all() and (table["std_error"] < 0.07).all()
    assert (abs(table["weight"] - expected) < 3 * table["std_error"]).all()


def test_a_sites_shift_and_spread_show_where_they_act_and_nowhere_else():
    result, _ = by_site(shift=1.0, stretch=2.0)
    assert not result.edges_by_condition["differs"].any()
    found = result.condition_targets.set_index("channel")
    assert found.index.tolist() == ["a", "b"] and (found["condition"] == "2").all()
    assert found.loc["a", "shift"] > 0.3 and found.loc["b", "spread"] > 1.3


def test_the_checks_and_the_report_know_what_does_not_change(result):
    checks = result.diagnostics
    assert checks.graph_fit.degrees_of_freedom == 2  # a with c, and b with c
    assert {*checks.misfit["first"], *checks.misfit["second"]} == {*"abc"}
    assert "arm rises with 'placebo'" in repr(result)
