"""A long table gives same-visit and lagged edges, whatever its traits, drift and gaps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from mc2vae_plugin import discover, load
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.measure import measure
from mc2vae_plugin.panel.visits import Visits

N, T = 700, 5
DESIGN = {"channels": "prefix", "id": "person", "time": "visit"}
#: a and b feed back on each other. b acts on c within a visit, and only so.
LAGS = np.array([[0.4, 0.3, 0], [-0.3, 0.4, 0], [0, 0, 0.4]])
TRUE = {("a", "b"), ("b", "a")}


def study(pace=0.0, lasting=0.0, noise=0.5, columns=4, lags=LAGS, n=N, traits=1.0):
    """Return the table and the latents' standard deviations. Traits correlate at 0.5."""
    rng, states = np.random.default_rng(0), [np.zeros((n, 3))]
    for _ in range(T + 10):
        state = states[-1] @ lags + rng.standard_normal((n, 3))
        state[:, 2] += 0.6 * state[:, 1]
        states.append(state)
    steps = np.arange(T)[:, None]
    s = np.stack(states[-T:], axis=1) + traits * rng.standard_normal((n, 1, 3)) + 0.1 * steps**2
    s += traits * rng.standard_normal((n, 1, 1)) + pace * rng.standard_normal((n, 1, 1)) * steps
    table = {"person": np.repeat(np.arange(n), T), "visit": np.tile(np.arange(T), n)}
    for m, name in enumerate("abc"):
        for j in range(columns):
            error = noise * rng.standard_normal((n, T)) + lasting * rng.standard_normal((n, 1))
            table[f"{name}_{j}"] = (s[..., m] + error).ravel()
    return pd.DataFrame(table), s.std(axis=(0, 1))


def crossed(result):
    edges = result.lagged_edges.query("source != target")
    return set(zip(edges["source"], edges["target"], strict=True))


def assert_recovered(result, sd):
    assert crossed(result) == TRUE
    assert result.edges[["source", "target"]].map(str).sum(axis=1).isin(["bc", "cb"]).tolist() == [
        1
    ]
    lagged = result.fit.lagged
    errors = (lagged.weight[:3, :3] - LAGS * sd[:, None] / sd) / lagged.std_error[:3, :3]
    assert np.abs(errors).max() < 3.3


@pytest.fixture(scope="module")
def frame():
    return study()[0]


@pytest.fixture(scope="module")
def result(frame):
    return discover(frame, **DESIGN)


def test_traits_and_drift_make_no_edges(result):
    assert_recovered(result, study()[1])
    assert result.n_subjects == N
    assert result.latents.index.names == ["person", "visit"]
    assert result.lagged_edges["source"].tolist()[-3:] == [*"abc"]  # persistence


@pytest.mark.parametrize(
    "flaw", [{"pace": 0.4}, {"lasting": 1.5}, {"columns": 1, "noise": 0.7, "n": 3000}], ids=str
)
def test_own_paces_and_unmeasured_errors_make_no_edges(flaw):
    frame, sd = study(**flaw)
    result = discover(frame, **DESIGN | {"channels": {x: f"{x}_*" for x in "abc"}})
    assert_recovered(result, np.hypot(sd, flaw.get("noise", 0)))


def test_gaps_missed_visits_and_selective_drop_out():
    frame, rng = study(noise=1.0, n=1200)[0], np.random.default_rng(1)
    ill = (frame["a_0"] > 3).groupby(frame["person"]).shift(fill_value=False)
    frame.loc[rng.random(len(frame)) < 0.4, ["b_1", "b_2", "b_3"]] = np.nan
    frame = frame[~ill.groupby(frame["person"]).cummax() & (rng.random(len(frame)) > 0.1)]
    frame = frame.assign(age=frame["person"] % 40 + frame["visit"])
    result = discover(frame, **DESIGN, covariates=["age"], bootstrap=0)
    assert crossed(result) == TRUE
    assert_allclose(result.fit.lagged.weight.diagonal(), 0.4, atol=0.12)


def test_weights_choose_the_population():
    other = study(lags=np.diag(LAGS.diagonal()) + np.eye(3, k=-2) / 2)[0]
    both = pd.concat([study()[0].assign(w=1.0), other.assign(person=other.person + N, w=1e-3)])
    result = discover(both, **DESIGN, sample_weight="w", bootstrap=0)
    assert crossed(result) == TRUE
    assert result.design.effective_size == pytest.approx(N, rel=0.01)


def test_copies_in_one_group_add_no_certainty(frame, result):
    jitter = np.random.default_rng(1).normal(0, 0.01, frame.shape) * frame.columns.str.contains("_")
    twins = pd.concat([frame, (frame + jitter).assign(person=frame.person + N, visit=frame.visit)])
    twice = discover(twins.assign(home=twins.person % N), **DESIGN, groups="home", bootstrap=0)
    assert_allclose(twice.fit.lagged.std_error, result.fit.lagged.std_error, rtol=0.2)
    assert_allclose(twice.edges["std_error"], result.edges["std_error"], rtol=0.2)


def test_the_order_of_rows_and_the_form_of_time_do_not_matter(frame, result):
    entry = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["person"], "D")
    dated = frame.assign(visit=entry + pd.to_timedelta(180 * frame["visit"], "D"))
    again = discover(dated.sample(frac=1, random_state=0), **DESIGN)
    assert again.fit.lagged.step == 180
    assert_allclose(again.fit.lagged.weight, result.fit.lagged.weight, atol=0.005)


def test_a_study_larger_than_the_sample_keeps_its_series(frame, result, monkeypatch):
    monkeypatch.setattr("mc2vae_plugin.measurement.calibration.SAMPLE_ROWS", 2000)
    assert_allclose(
        discover(frame, **DESIGN).fit.lagged.weight, result.fit.lagged.weight, atol=0.01
    )


def test_a_bootstrap_refits_the_lagged_edges(frame):
    few = frame[frame["person"] < 120]
    once, refitted = (discover(few, **DESIGN, bootstrap=n, n_jobs=1) for n in (0, 3))
    assert refitted.bootstrap == 3
    assert 0.01 < np.abs(refitted.fit.lagged.support - once.fit.lagged.support).max() < 0.9


def test_a_channel_without_change_has_no_edges(frame):
    armed = frame.assign(arm=frame.groupby("person")["a_0"].transform("mean") > 0.6)
    result = discover(armed, **DESIGN)
    assert_recovered(result, study()[1])
    assert any("Without change between visits" in note for note in result.notes)
    with pytest.raises(InputError, match="does not change between visits"):
        discover(armed, **DESIGN, knowledge={"required": [("arm", "a")]})


def test_a_saved_panel_answers_alike(result, frame, tmp_path):
    result.save(tmp_path / "result")
    loaded = load(tmp_path / "result")
    pd.testing.assert_frame_equal(loaded.lagged_edges, result.lagged_edges)
    assert loaded.design == result.design and loaded.n_subjects == N
    assert_allclose(loaded.model.encode(frame), result.latents, atol=1e-8)
    pd.testing.assert_frame_equal(loaded.effects(), result.effects())
    assert str(loaded.effect("b", "c_0")) == str(result.effect("b", "c_0"))


def test_two_visits_without_traits_show_their_lag():
    frame = study(traits=0, lags=np.triu(LAGS), n=1500)[0].query("visit < 2")
    result = discover(frame, **DESIGN)
    assert crossed(result) == {("a", "b")}
    assert any("Two visits cannot tell" in note for note in result.notes)


@pytest.mark.parametrize("traits", [1.0, 2.0])
def test_with_two_visits_traits_make_doubt_and_no_confident_lag(traits):
    frame = study(traits=traits, lags=0 * LAGS, n=4000)[0].query("visit < 2")
    a, b = (frame.pivot(index="person", columns="visit", values=x) for x in ("a_0", "b_0"))
    plain = sm.OLS(b[1], sm.add_constant(np.column_stack([a[0], b[0]]))).fit()
    assert plain.tvalues.iloc[1] > 8
    lagged = discover(frame, **DESIGN).fit.lagged
    assert lagged.support[~np.eye(3, dtype=bool)].max() < 0.5 and lagged.support.max() < 0.9
    assert (np.abs(lagged.weight) < 2.5 * lagged.std_error).all()


def test_the_visits_correct_a_doubtful_reliability(monkeypatch):
    def half_the_error(*given, **options):
        found = measure(*given, **options)
        old = found.evidence.moments
        wrong = replace(old, error=old.error / 2, error_sd=old.error.diagonal() / 2)
        return replace(found, evidence=replace(found.evidence, moments=wrong))

    monkeypatch.setattr("mc2vae_plugin.methods.mc2vae.measure", half_the_error)
    lags = 0.8 * np.eye(3)
    frame, sd = study(noise=2.0, lags=lags, n=4000)
    lagged = discover(frame, **DESIGN).fit.lagged
    assert (np.abs(lagged.weight - lags * sd[:, None] / sd) < 3 * lagged.std_error).all()


def test_too_few_visits_are_refused(frame):
    with pytest.raises(InputError, match="at least 20 subjects with 2 visits"):
        discover(frame.query("visit == 0 or person < 10"), **DESIGN)
    with pytest.raises(InputError, match="at least 20 subjects with 3 visits"):
        discover(frame.query("visit < 2"), **DESIGN, method="lagged-pc")


def test_a_group_must_hold_whole_subjects(frame):
    with pytest.raises(InputError, match="groups= changes between"):
        discover(frame, **DESIGN, groups=np.arange(len(frame)) % 7)


def test_intervals_count_in_median_intervals():
    days = np.array([0, 40, 140, 240, 445, 545.0])
    design = RowDesign(subject=np.repeat(np.arange(20), 6), time=np.tile(days, 20))
    assert_array_equal(Visits.of(design, 10).position[:6], [0, 1, 2, 3, 5, 6])
    cut = Visits.of(replace(design, time=design.time + design.subject), 4)
    assert_array_equal(cut.position[:6], [0, 1, 2, 3, 1, 2])
    assert_array_equal(cut.series[:7], [0, 0, 0, 0, 1, 1, 2])
