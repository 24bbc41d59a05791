"""Edges by condition, where conditions act, and conditions that nobody declared."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mc2vae_plugin import discover, load

N = 4000
SITE = np.array([*"wxyz"])[np.arange(N) // (N // 4)]
KNOWN = {"knowledge": {"tiers": [["a"], ["b"], ["c"]]}, "bootstrap": 0}


def study(slope=0.7, shift=0.0, spread=1.0, columns=4, noise=0.8):
    """a -> b -> c. At site z, b has another slope; at y, c is shifted; at x, a is spread out."""
    rng = np.random.default_rng(0)
    a = rng.standard_normal(N) * np.where(SITE == "x", spread, 1)
    b = np.where(SITE == "z", slope, 0.7) * a + rng.standard_normal(N)
    c = 0.7 * b + shift * (SITE == "y") + rng.standard_normal(N)
    latents = {"a": a, "b": b, "c": c}
    cells = {
        f"{name}_{j}": s + noise * rng.standard_normal(N)
        for name, s in latents.items()
        for j in range(columns)
    }
    return pd.DataFrame(cells).assign(site=SITE), a.std() / b.std()


def test_a_changed_mechanism_is_flagged_and_placed(tmp_path):
    frame, unit = study(slope=0.1, shift=1.0, spread=1.5)
    frame.loc[::5, "a_0":"a_3"] = np.nan
    discover(frame, "prefix", conditions="site", **KNOWN).save(tmp_path / "result")
    result = load(tmp_path / "result")
    edges = result.edges_by_condition.set_index("source")
    assert_allclose(edges.loc["a", "weight"], np.array([0.7, 0.7, 0.7, 0.1]) * unit, atol=0.1)
    assert edges["differs"].groupby("source").all().to_dict() == {"a": True, "b": False}
    acts = result.condition_targets.set_index(["condition", "channel"])
    assert list(acts.index) == [("x", "a"), ("y", "c"), ("z", "b")]
    assert acts["weights_differ"].tolist() == [False, False, True]
    assert "differs between conditions: a and b." in " ".join(result.diagnostics.messages)
    declared = discover(frame, "prefix", conditions="site", targets={"z": "b"}, **KNOWN)
    assert not declared.edges_by_condition["differs"].any()


@pytest.mark.parametrize("columns", [["a", "b"], ["b", "a"]])
@pytest.mark.parametrize("spread", [0.5, 2])
def test_an_undirected_edge_differs_only_if_it_does_both_ways(columns, spread):
    def table(**changes):
        frame = study(**changes)[0]
        channels = {name: [f"{name}_{j}" for j in range(4)] for name in columns}
        return discover(frame, channels, conditions="site", bootstrap=0).edges_by_condition

    assert not table(spread=spread)["differs"].any()
    assert table(slope=0.1)["differs"].all()
    assert table().iloc[0, :2].tolist() == columns


def test_errors_agree_with_a_weighted_and_clustered_regression():
    frame, rng = study(columns=1, noise=0)[0], np.random.default_rng(1)
    frame = frame.assign(
        w=rng.uniform(1, 3, N), home=np.argsort(np.argsort(frame.a_0 * frame.b_0)) // 20
    )
    design = {"conditions": "site", "groups": "home", "sample_weight": "w"}
    result = discover(frame, "prefix", **design, **KNOWN)
    found, own = result.edges_by_condition.iloc[0], frame[frame["site"] == "w"]
    x, w = np.column_stack([np.ones(len(own)), own["a_0"]]), own["w"].to_numpy()
    bread = np.linalg.inv((x.T * w) @ x)
    slopes = bread @ (x.T * w) @ own["b_0"]
    scores = pd.DataFrame(x * (w * (own["b_0"] - x @ slopes)).to_numpy()[:, None])
    totals = scores.groupby(own["home"].to_numpy()).sum().to_numpy()
    t = slopes[1] / np.sqrt((bread @ totals.T @ totals @ bread)[1, 1])
    assert found["weight"] / found["std_error"] == pytest.approx(t, rel=0.03)


def test_many_small_alike_conditions_raise_nothing():
    frame = study()[0].drop(columns="site")
    result = discover(frame, "prefix", conditions=np.arange(N) % 200, **KNOWN)
    assert len(result.edges_by_condition) == 400
    assert not result.edges_by_condition["differs"].any() and result.condition_targets.empty


@pytest.mark.filterwarnings("error")
def test_a_condition_without_weight_has_no_estimate():
    result = discover(study()[0], "prefix", conditions="site", sample_weight=SITE != "x", **KNOWN)
    edges = result.edges_by_condition
    assert edges["weight"].isna().equals(edges["condition"] == "x")


def test_stacked_sites_trip_a_check_and_sorted_tables_do_not():
    def blocks(table):
        return discover(table, "prefix", bootstrap=0).diagnostics.row_blocks["channel"].tolist()

    stacked, plain = (study(shift=x)[0].drop(columns="site") for x in (1.5, 0))
    assert blocks(stacked) == ["c"]
    total = plain.filter(like="b_").sum(axis=1)
    sicker = total + np.random.default_rng(0).normal(0, total.std(), len(total)) > total.median()
    joined = pd.concat(
        [plain[~sicker], plain[sicker].drop(columns=plain.filter(like="a_").columns)]
    )
    for table in (stacked.sample(frac=1, random_state=0), plain.sort_values("a_1"), joined):
        assert blocks(table) == []
    assert blocks(plain.iloc[np.argsort(total)]) == []


def test_sampling_on_two_channels_links_them_only_without_weights():
    rng = np.random.default_rng(0)
    s = rng.standard_normal((12_000, 2))
    chance = np.where(s.prod(axis=1) > 0, 0.6, 0.15)
    taken = rng.random(len(s)) < chance
    data = {x: s[taken, m, None] + rng.normal(0, 0.5, (taken.sum(), 4)) for m, x in enumerate("ab")}
    assert len(discover(data).edges) == 1
    assert discover(data, sample_weight=1 / chance[taken]).edges.empty
