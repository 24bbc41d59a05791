"""Each check fires on its fault, and all stay quiet on a sound study."""

import numpy as np
import pytest

from mc2vae_plugin import discover
from mc2vae_plugin.simulate import Design
from mc2vae_plugin.simulate import simulate as draw

FUNNEL = {"a": {}, "b": {}, "c": {"a": 0.6, "b": -0.5}, "d": {"c": 0.7}}


def flagged(table):
    rows = table[table["flagged"]]
    return set(rows["first"] + rows["second"])


def test_sound_studies_raise_hardly_any_alarm(simulate):
    studies = (simulate(FUNNEL, n=800, seed=seed) for seed in range(20))
    assert sum(bool(discover(study.data).diagnostics.messages) for study in studies) <= 1


def test_channel_figures_match_their_closed_forms(funnel):
    study, result = funnel
    ratio = (study.slopes / study.noise_sd) ** 2
    row = result.diagnostics.channels.loc["a"]
    assert row["reliability"] == pytest.approx(ratio.sum() / (1 + ratio.sum()), abs=0.01)
    assert row["variance_explained"] == pytest.approx(np.mean(ratio / (1 + ratio)), abs=0.02)
    assert row["top_columns"] == "a0, a4, a1"
    loadings = result.diagnostics.loadings.query("channel == 'a'")["loading"]
    expected = np.sign(study.slopes) * np.sqrt(ratio / (1 + ratio)) * study.sign(result, "a")
    assert np.allclose(loadings, expected, atol=0.03)
    assert result.diagnostics.graph_fit.degrees_of_freedom == 3


def test_gaps_are_counted_by_channel_and_column(simulate):
    data = simulate(FUNNEL, n=400).data
    data["b"].iloc[:100] = np.nan
    data["b"].iloc[100:160, 2] = np.nan
    checks = discover(data).diagnostics
    assert list(checks.channels["absent"]) == [0, 0.25, 0, 0]
    assert checks.channels.loc["b", "gaps"] == pytest.approx(60 / (300 * 6))
    assert checks.gaps.set_index("column").loc["b2", "share"] == pytest.approx(0.4)


def test_a_noisy_channel_is_named(simulate):
    study = simulate(FUNNEL)
    study.data["d"] += 4 * study.noise_sd * np.random.default_rng(1).normal(size=(2000, 6))
    (message,) = discover(study.data).diagnostics.messages
    assert "more noise than signal (reliability): d (0.3" in message


def test_a_wrongly_forbidden_edge_shows_as_misfit(simulate):
    knowledge = {"forbidden": [("a", "b"), ("b", "a")]}
    study = simulate({"a": {}, "b": {"a": 0.5}, "c": {}})
    checks = discover(study.data, knowledge=knowledge).diagnostics
    assert flagged(checks.misfit) == {"ab"}
    assert checks.graph_fit.p_value < 1e-10
    assert "fits poorly" in checks.messages[0] and "a and b" in checks.messages[1]


def test_a_device_shared_by_two_columns_is_left_over(simulate):
    study = simulate(FUNNEL)
    device = np.random.default_rng(1).normal(size=2000)
    study.data["a"]["a1"] += 0.6 * device
    study.data["d"]["d1"] += 0.6 * device
    assert flagged(discover(study.data, latents=1).diagnostics.leftover) == {"ad"}


def test_leaks_and_odd_subjects_are_named(simulate):
    study, rng = simulate(FUNNEL), np.random.default_rng(1)
    device = rng.normal(size=2000)
    study.data["a"]["a1"] += 0.8 * device
    study.data["d"]["d1"] += 0.8 * device
    for table in study.data.values():
        table.iloc[:3] += 8 * study.slopes
    checks = discover(study.data).diagnostics
    assert checks.leaks[["column", "other_column"]].to_numpy().tolist() == [["a1", "d1"]]
    assert list(checks.odd_subjects.index) == ["s0000", "s0001", "s0002"]
    assert "a1 (a) with d1" in checks.notes[0] and "3 subjects" in checks.notes[1]
    assert not checks.messages


def test_a_hidden_cause_of_two_channels_is_suspected(simulate):
    equations = {"h": {}, "x": {}, "y": {}, "a": {"x": 0.6, "h": 0.6}, "b": {"y": 0.6, "h": 0.6}}
    checks = discover(simulate(equations, hidden=["h"]).data).diagnostics
    assert list(checks.hidden_causes["channels"]) == ["a, b"]
    assert "hidden common cause is the likely reading of: a, b." in checks.messages[0]


def test_a_hidden_cause_of_four_channels_is_suspected(simulate):
    equations = {"h": {}, **{name: {"h": 0.75} for name in "abcd"}}
    checks = discover(simulate(equations, hidden=["h"]).data).diagnostics
    assert list(checks.hidden_causes["channels"]) == ["a, b, c, d"]


def test_a_curved_fit_is_checked_on_what_its_bends_leave(bowl):
    checks = bowl[1].diagnostics
    assert checks.graph_fit.degrees_of_freedom == 1 and not checks.graph_fit.flagged


def test_a_baseline_gets_the_checks_that_need_no_model(funnel):
    study = funnel[0]
    result = discover(study.data, method="pc")
    checks = result.diagnostics
    assert checks.channels["reliability"].isna().all() and checks.leftover.empty
    expected = study.data["a"].corrwith(result.latents["a"])
    assert np.allclose(checks.loadings.query("channel == 'a'")["loading"], expected)


def test_lasting_errors_within_groups_are_no_leftover():
    lasting = {"visits": 8, "lasting_noise": 0.8, "lasting_error": 0.7}
    study = draw(Design(150, 4, 3, (5, 8), **lasting), seed=0)
    people = study.design_columns["person"]
    assert flagged(discover(study.data, bootstrap=0).diagnostics.leftover)
    assert not flagged(discover(study.data, groups=people, bootstrap=0).diagnostics.leftover)


def test_leaks_are_told_by_pair_of_channels():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=(1500, 1)) + 0.6 * rng.normal(size=(1500, 8)) for name in "abc"}
    for first, second, column, size in (("a", "b", 0, 0.7), ("a", "b", 1, 0.7), ("b", "c", 2, 1)):
        device = size * rng.normal(size=1500)
        data[first][:, column] += device
        data[second][:, column] += device
    checks = discover(data, bootstrap=0).diagnostics
    rows = checks.leaks_by_pair[["channel", "other_channel", "count"]].to_numpy().tolist()
    assert rows == [["a", "b", 2], ["b", "c", 1]]
    assert "a with b (2 links)" in checks.notes[0]
