"""Effects in the user's units, and intervals that follow the study's design."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from mc2vae_plugin import InputError, Knowledge, discover, load

CHANNELS = {"arm": ["arm"], "gums": "depth_*", "birth": ["weight", "early"]}
TRIAL = Knowledge(randomised=["arm"])


def trial_table(arms, n=900):
    rng = np.random.default_rng(0)
    arm = rng.choice(list(arms), n, p=np.arange(1, len(arms) + 1) / sum(range(len(arms) + 1)))
    gums = pd.Series(arm).map(arms).to_numpy() + rng.standard_normal(n)
    depths = {f"depth_{k}": 3 + 0.4 * gums + 0.3 * rng.standard_normal(n) for k in range(4)}
    birth = rng.standard_normal(n)
    table = pd.DataFrame(depths).assign(
        arm=arm,
        weight=3200 + 500 * birth + 300 * rng.standard_normal(n),
        early=np.where(birth + 0.5 * rng.standard_normal(n) < -1, "yes", "no"),
    )
    table["depth_0"] += 0.1 * (arm == "T")  # not by way of the latent
    table.loc[rng.random(n) < 0.2, list(depths)] = np.nan
    return table


@pytest.fixture(scope="module")
def trial():
    table = trial_table({"C": 0, "T": -0.8})
    return table, discover(table, CHANNELS, knowledge=TRIAL)


def assert_agrees(effect, fitted, term, within=0.05):
    low, high = fitted.conf_int().loc[term]
    assert effect.identified
    assert effect.estimate == pytest.approx(fitted.params[term], abs=within * (high - low))
    assert effect.high - effect.low == pytest.approx(high - low, rel=2 * within)


@pytest.mark.parametrize("outcome", ["depth_0", "depth_3", "weight"])
def test_a_randomised_effect_is_the_difference_of_means(trial, outcome):
    table, result = trial
    fitted = smf.ols(f"{outcome} ~ arm", table).fit()
    assert_agrees(result.effect("arm", outcome, between=("C", "T")), fitted, "arm[T.T]", 0.02)


def test_a_binary_outcome_gives_a_risk_difference_and_names_its_level(trial):
    table, result = trial
    fitted = smf.ols("y ~ arm", table.assign(y=1.0 * (table["early"] == "yes"))).fit()
    effect = result.effect("arm", "early")
    assert_agrees(effect, fitted, "arm[T.T]", 0.02)
    assert str(effect).startswith("The effect of arm (T against C) on early (towards yes) is")


def test_swapping_the_levels_swaps_the_sign(trial):
    there, back = (trial[1].effect("arm", "depth_1", between=x) for x in (("C", "T"), ("t", "c")))
    assert (back.low, back.high) == pytest.approx((-there.high, -there.low))
    assert "SD" not in str(there) and "(towards T)" in str(trial[1].effect("arm", "gums"))


def test_nothing_acts_on_a_randomised_arm(trial):
    effect = trial[1].effect("birth", "arm")
    assert effect.low == effect.high == 0


def test_effects_on_columns_survive_saving(trial, tmp_path):
    trial[1].save(tmp_path / "trial")
    assert load(tmp_path / "trial").effect("arm", "weight") == trial[1].effect("arm", "weight")


def test_every_pair_of_three_arms_is_compared():
    table = trial_table({"A": 0, "B": 0.8, "C": 0.85})
    result = discover(table, CHANNELS, knowledge=TRIAL)
    fitted = smf.ols("depth_1 ~ C(arm, Treatment('B'))", table).fit()
    effect = result.effect("arm", "depth_1", between=("B", "C"))
    assert_agrees(effect, fitted, fitted.params.index[-1])


def test_a_level_can_be_set(trial):
    table, result = trial
    means = [result.model.sample(4000, do={"arm": arm}) for arm in "CT"]
    assert set(means[1]["arm"]["arm"]) == {"T"}
    wanted = table.groupby("arm")["depth_2"].mean().diff().iloc[1]
    assert (means[1]["gums"] - means[0]["gums"])["depth_2"].mean() == pytest.approx(
        wanted, abs=0.06
    )
    same = result.model.counterfactual(table, do={"arm": "T"})["gums"][table["arm"] == "T"]
    pd.testing.assert_frame_equal(same, table.loc[same.index, same.columns], atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("arm", "depth_9", None), "Did you mean 'depth_"),
        (("arm", "weight", ("C", "X")), "no level 'X'"),
        (("gums", "weight", ("C", "T")), "finite number"),
        (("gums", "depth_1", None), "both in 'gums'"),
    ],
)
def test_bad_questions_are_refused(trial, arguments, message):
    with pytest.raises(InputError, match=message):
        trial[1].effect(*arguments[:2], between=arguments[2])


def test_a_dose_is_compared_in_its_own_units_given_its_causes():
    age, a, b = np.random.default_rng(1).standard_normal((3, 2000))
    table = pd.DataFrame({"age": 60 + 8 * age, "mg": 50 + 6 * age + 8 * a})
    table["mmHg"] = 140 + 0.5 * table["age"] - 0.3 * table["mg"] + 6 * b
    channels = {"age": ["age"], "dose": ["mg"], "pressure": ["mmHg"]}
    result = discover(table, channels, knowledge=Knowledge(required=combinations(channels, 2)))
    fitted = smf.ols("mmHg ~ age + I(mg / 20)", table).fit()
    assert_agrees(result.effect("dose", "mmHg", between=(40, 60)), fitted, "I(mg / 20)")


@pytest.fixture(scope="module")
def survey():
    rng, psu = np.random.default_rng(2), np.arange(3000) // 50
    u, v, z = rng.standard_normal((3, 60))[:, psu]
    x = u + rng.standard_normal(3000)
    y = 0.5 * x + 0.5 * z + 0.7 * v + rng.standard_normal(3000)
    table = pd.DataFrame({"x": x, "y": y, "z": z, "psu": psu, "w": rng.lognormal(0, 0.5, 3000)})
    result = discover(
        table, {"cause": ["x"], "outcome": ["y"]}, covariates=["z"], groups="psu",
        sample_weight="w", knowledge=Knowledge(required=[("cause", "outcome")]),
        column_types=dict.fromkeys("xyz", "continuous"),
    )  # fmt: skip
    fitted = smf.wls("y ~ x + z", table, weights=table["w"])
    return result, fitted.fit(cov_type="cluster", cov_kwds={"groups": psu})


def test_intervals_are_those_of_a_design_based_regression(survey):
    result, fitted = survey
    assert_agrees(result.effect("cause", "y", between=(0, 1)), fitted, "x")
    effect, edge = result.effect("cause", "outcome"), result.edges.iloc[0]
    ratios = effect.estimate * 2 * 1.96 / (effect.high - effect.low), edge.weight / edge.std_error
    # A standardised weight is a little surer than its slope, as the outcome's spread errs with it.
    assert all(0.95 < ratio / fitted.tvalues["x"] < 1.5 for ratio in ratios)


def test_covariates_get_design_based_standard_errors(survey):
    result, fitted = survey
    ratio = (result.covariate_effects / result.covariate_std_errors).loc["z", "outcome"]
    assert ratio == pytest.approx(fitted.tvalues["z"], rel=0.1)


def two_columns(cause, outcome, **more):
    table = pd.DataFrame({"x": cause, "y": outcome, **more})
    design = {"conditions": "site"} if more else {}
    return table, discover(table, {"arm": ["x"], "result": ["y"]}, knowledge=TRIAL, **design)


def test_gaps_in_the_cause_do_not_inflate_its_effect():
    rng = np.random.default_rng(0)
    arm, (s, e), absent = (
        rng.integers(2, size=3000),
        rng.normal(size=(2, 3000)),
        rng.random(3000) < 0.4,
    )
    table, result = two_columns(np.where(absent, np.nan, arm), 5 * e - 6 * arm)
    assert_agrees(result.effect("arm", "y"), smf.ols("y ~ x", table).fit(), "x")
    items = np.where(absent[:, None], np.nan, s[:, None] + rng.normal(size=(3000, 4)))
    result = discover({"arm": items, "result": pd.DataFrame({"y": 2 * s + e})}, knowledge=TRIAL)
    assert result.effect("arm", "y").estimate == pytest.approx(2, abs=0.1)


def test_uneven_doses_and_ordered_arms_are_compared_level_by_level():
    rng = np.random.default_rng(0)
    level, noise = rng.integers(4, size=1200), rng.normal(size=1200)
    for arms in (np.array([0, 10, 20, 80]), pd.Categorical(list("ABCD"), ordered=True)):
        table, result = two_columns(arms[level], np.array([0, -3, 1, 8])[level] + noise)
        fitted = smf.ols("y ~ C(x)", table).fit()
        effect = result.effect("arm", "y", between=(arms[0], arms[1]))
        assert_agrees(effect, fitted, fitted.params.index[1])
    assert "along their trend" in str(result.effect("arm", "result", between=("A", "B")))
    with pytest.raises(InputError, match="Name two of the levels"):
        result.effect("arm", "y")


def test_unequal_arms_get_welchs_interval():
    rng = np.random.default_rng(0)
    arm = rng.random(2000) < 0.2
    table, result = two_columns(1 * arm, rng.normal(size=2000) * np.where(arm, 8, 5))
    assert_agrees(result.effect("arm", "y"), smf.ols("y ~ x", table).fit(cov_type="HC2"), "x", 0.02)


def test_a_cause_keeps_its_units_where_its_spread_differs_by_site():
    rng, site = np.random.default_rng(0), np.repeat(["north", "south"], 1000)
    x = rng.normal(size=2000) * np.where(site == "north", 1, 4)
    table, result = two_columns(x, 3 * x + 8 * rng.normal(size=2000), site=site)
    fitted = smf.ols("y ~ x + site", table).fit()
    assert_agrees(result.effect("arm", "y", between=(0, 1)), fitted, "x", 0.1)


@pytest.mark.parametrize("kind", [int, bool])
def test_zero_and_one_are_the_levels_of_a_binary_channel(kind):
    rng = np.random.default_rng(0)
    arm = rng.random(800) < 0.3
    table, result = two_columns(arm.astype(kind), arm + rng.normal(size=800))
    for level in map(kind, (0, 1)):
        assert (result.model.counterfactual(table, {"arm": level})["arm"]["x"] == level).all()
    assert "against" in str(result.effect("arm", "result", between=(kind(0), kind(1))))


def test_a_knockout_does_not_dilute_the_edge_that_it_cuts():
    (a, e), cut = np.random.default_rng(0).normal(size=(2, 4000)), np.arange(4000) % 2 == 1
    table = pd.DataFrame({"x": a, "y": e + 0.7 * a * ~cut, "arm": np.where(cut, "off", "control")})
    result = discover(table, {"a": ["x"], "b": ["y"]}, conditions="arm", targets={"off": ["b"]})
    slope = smf.ols("y ~ x", table[~cut]).fit().params["x"]
    assert result.effect("a", "y", between=(0, 1)).estimate == pytest.approx(slope, abs=0.01)
    weight = slope * table["x"].std() / table["y"].std()
    assert result.edges["weight"][0] == pytest.approx(weight, abs=0.02)
    assert result.effect("a", "b").estimate == pytest.approx(weight, abs=0.02)


def test_three_arms_main_contrast_does_not_depend_on_their_names(rng):
    arm = rng.integers(3, size=900)
    y = (arm == 1) * 1.0 - (arm == 2) + rng.normal(size=900)
    sizes = []
    for names in (["placebo", "aspirin", "statin"], ["a", "b", "c"]):
        data = {"arm": np.array(names)[arm], "y": y}
        effect = discover(data, knowledge={"randomised": ["arm"]}).effect("arm", "y")
        assert "main contrast" in str(effect)
        sizes.append(abs(effect.estimate))
    # The best contrast of a category explains all the variance between its levels.
    between = np.std([y[arm == k].mean() for k in arm]) / y.std()
    assert sizes == pytest.approx([between] * 2, abs=0.01)
