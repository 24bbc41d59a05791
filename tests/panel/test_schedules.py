"""Arms that change on a schedule, values entered once, and channels that time determines."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from mc2vae_plugin import InputError, Knowledge, discover, load
from mc2vae_plugin.data.lasting import lasting_columns

N = 600
CHANNELS = {"arm": ["arm"], "a": "a_*", "b": "b_*"}
DESIGN = {"id": "person", "time": "visit", "bootstrap": 0}
TRIAL = DESIGN | {"knowledge": Knowledge(randomised=["arm"])}
#: Whether a subject of each of four sequences is treated at each visit.
SCHEDULES = {
    "two periods": [[0, 1], [1, 0]] * 2,
    "four periods": [[0, 1, 0, 1], [1, 0, 1, 0]] * 2,
    "after baseline": [[0, 0, 0, 0], [0, 1, 1, 1]] * 2,
    "stepped wedge": [[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1], [0, 0, 0, 0]],
    "parallel": [[0, 0, 0, 0], [1, 1, 1, 1]] * 2,
}


def trial(schedule, growth=0.0):
    """The arm adds 2, and `growth` a visit, to a and to b, which drift and are independent."""
    rng = np.random.default_rng(0)
    on = np.array(schedule)[rng.integers(0, 4, N)]
    visit = np.indices(on.shape)[1]
    table = {"person": np.indices(on.shape)[0], "visit": visit, "arm": np.where(on, "T", "C")}
    for name in "ab":
        s = rng.normal(size=(N, 1)) + rng.normal(size=on.shape) + (2 + growth * visit) * on + visit
        table |= {f"{name}_{j}": s + rng.normal(0, 0.5, on.shape) for j in range(3)}
    return pd.DataFrame({label: x.ravel() for label, x in table.items()})


def expected(frame, outcome="a_0"):
    frame = frame.dropna()
    fit = smf.ols(f"{outcome} ~ arm + C(visit)", frame)
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": frame["person"]})
    return fit.conf_int().loc["arm[T.T]"].to_numpy()


def interval(result, outcome="a_0"):
    effect = result.effect("arm", outcome, between=("C", "T"))
    return np.array([effect.low, effect.high])


def assert_no_edges(result):
    assert result.edges.empty and result.lagged_edges.query("source != target").empty


@pytest.mark.parametrize("name", SCHEDULES)
def test_an_arms_effect_compares_like_visits_and_makes_no_edges(name):
    frame = trial(SCHEDULES[name])
    result = discover(frame, CHANNELS, **TRIAL)
    assert_no_edges(result)
    assert_allclose(interval(result), expected(frame), atol=0.005)
    mean = frame.filter(like="a_").mean(axis=1)
    scaled = frame.assign(mean=mean / np.sqrt(mean.var() - 0.25 / 3))
    assert_allclose(interval(result, "a"), expected(scaled, "mean"), atol=0.01)
    on, off = (result.model.sample(2000, {"arm": x})["a"]["a_0"] for x in "TC")
    assert (on - off).mean() == pytest.approx(expected(frame).mean(), abs=0.1)


@pytest.mark.parametrize("name", ["parallel", "stepped wedge"])
def test_an_effect_that_grows_makes_no_edges(name):
    assert_no_edges(discover(trial(SCHEDULES[name], growth=0.7), CHANNELS, **TRIAL))


def test_an_outcome_may_be_absent_from_a_whole_visit():
    frame = trial(SCHEDULES["after baseline"])
    frame.loc[frame["visit"] == 0, ["a_0", "a_1", "a_2"]] = np.nan
    result = discover(frame, CHANNELS, **TRIAL)
    assert_allclose(interval(result), expected(frame), atol=0.01)
    ratio = result.effect("arm", "a", between=("C", "T")).estimate / 2
    assert ratio == pytest.approx(1 / np.sqrt(frame["a_0"].var() - 0.25), rel=0.12)


def test_an_arm_that_time_alone_sets_is_refused():
    with pytest.raises(InputError, match="cannot be told from drift"):
        discover(trial([[0, 1, 1]] * 4), CHANNELS, **TRIAL)


@pytest.mark.parametrize("name", ["two periods", "four periods", "after baseline"])
def test_a_schedule_must_be_declared(name):
    with pytest.raises(InputError, match="'arm', or a part of it, follows from the time"):
        discover(trial(SCHEDULES[name]).sample(frac=0.8, random_state=0), CHANNELS, **DESIGN)


@pytest.mark.parametrize(("visits", "jitter"), [(2, 0), (3, 0), (4, 0), (4, 0.2)])
def test_age_is_refused_as_a_channel_and_fits_as_a_covariate(visits, jitter):
    frame, rng = trial([[0] * visits] * 4).drop(columns="arm"), np.random.default_rng(1)
    frame["visit"] += rng.uniform(-jitter, jitter, len(frame))
    frame["age"] = rng.uniform(55, 85, N)[frame["person"]] + frame["visit"]
    with pytest.raises(
        InputError, match=r"'age', or a part of it, follows from the time.*covariates="
    ):
        discover(frame, "prefix", **DESIGN)
    assert_no_edges(discover(frame, "prefix", covariates=["age"], **DESIGN))


def test_age_is_refused_as_one_latent_of_a_channel():
    frame, rng = trial([[0, 0]] * 4).drop(columns="arm"), np.random.default_rng(1)
    frame["c_age"] = rng.uniform(55, 85, N)[frame["person"]] + frame["visit"]
    frame["c_weight"] = rng.normal(size=len(frame))
    with pytest.raises(InputError, match="'c', or a part of it, follows"):
        discover(frame, "prefix", latents={"c": 2}, **DESIGN)


def test_what_is_entered_at_baseline_only_holds_at_every_visit(tmp_path):
    frame = trial(SCHEDULES["parallel"], growth=0.5)
    frame = frame.assign(sex=frame["person"] % 2, a_0=frame["a_0"] + frame["person"] % 2)
    first = frame["visit"] == 0
    once = frame.assign(arm=frame["arm"].where(first), sex=frame["sex"].where(first, -9))
    once = once.sample(frac=1, random_state=0)
    whole, filled = (
        discover(x, CHANNELS, covariates=["sex"], missing=[-9], **TRIAL) for x in (frame, once)
    )
    assert_allclose(interval(filled), interval(whole), atol=1e-6)
    assert_allclose(filled.covariate_effects, whole.covariate_effects, atol=1e-3)
    assert sum("Filled in" in note for note in filled.notes) == 2
    filled.save(tmp_path / "trial")
    assert_allclose(load(tmp_path / "trial").model.encode(once), filled.latents, atol=1e-6)


def test_an_arm_entered_at_a_later_visit_only_is_refused():
    frame = trial(SCHEDULES["parallel"])
    with pytest.raises(InputError, match="'arm' is blank at 1,800 visit"):
        discover(frame.assign(arm=frame["arm"].where(frame["visit"] == 1)), CHANNELS, **TRIAL)


def test_only_what_leaves_no_doubt_is_carried():
    visits, gap = pd.MultiIndex.from_product([range(20), [2, 0, 1]]), np.nan
    at_entry, repeated, late, differs = [gap, 1, gap], [1, gap, 1], [1, gap, gap], [2, 1, gap]
    cells = np.tile(np.transpose([at_entry, repeated, late, differs, [1, 1, 1]]), (20, 1))
    assert lasting_columns(cells, visits, together=False) == [0, 1]
    assert lasting_columns(cells, visits, together=True) == []
    assert lasting_columns(cells[:, [0, 4]], visits, together=True) == [0]


def test_two_visits_say_that_a_link_may_be_a_pace():
    for visits in (2, 3):
        notes = discover(trial([[0] * visits] * 4), {"a": "a_*", "b": "b_*"}, **DESIGN).notes
        assert any("change faster than others" in note for note in notes) == (visits == 2)
