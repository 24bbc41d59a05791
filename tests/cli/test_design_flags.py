"""Flags and the channels file declare a design alike, and every output states it."""

import json

import numpy as np
import pandas as pd

from mc2vae_plugin import load
from mc2vae_plugin.data.channels_file import read_channels_file

KEYS = {"groups": "home", "sample_weight": "w", "conditions": "site", "randomised": "diet"}
KEYS |= {"targets": {"$b$": ["protein", "genes"]}, "anchors": {"genes": "genes_1"}}
KEYS |= {"reliability": {"diet": 0.8}}
FLAGS = (
    "--groups home --sample-weight w --conditions site --randomised diet "
    "--targets '$b$=protein,genes' --anchors genes=genes_1 --reliability diet=0.8"
)


def test_flags_and_keys_agree_and_are_reported(study, table, run):
    rows = np.arange(400)
    table.assign(home=rows // 2, w=1 + rows % 2 * 2, site=["a", "$b$"] * 200).to_csv("data.csv")
    settings = json.loads((study / "channels.json").read_text())
    settings["channels"]["diet"] = ["diet_0"]
    (study / "channels.json").write_text(json.dumps(settings))
    (study / "whole.json").write_text(json.dumps(settings | KEYS))
    printed = run(f"discover data.csv --channels channels.json {FLAGS} --out out").output
    run("discover data.csv --channels whole.json --save keys")
    result = load("out/result.mc2vae")
    assert result.request == load("keys").request
    assert result.knowledge.randomised == ("diet",) and set(result.options) < set(KEYS)
    page = (study / "out/report.html").read_text()
    for text in (printed, page, page.partition('id="methods"')[2], repr(result)):
        assert "within 200 groups (home)" in text and "effective sample size of 320" in text
        assert "$b$ on genes, protein" in text
    assert "Edges by condition" in printed and "weight in each condition" in page
    assert len(pd.read_csv("out/edges_by_condition.csv")) == 2 * len(result.edges)
    run("discover data.csv --channels channels.json --out out")
    assert not (study / "out/edges_by_condition.csv").exists()


def test_a_panel_s_lagged_edges_are_written(study, run):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 300, 4))
    b[:, 1:] += 0.7 * a[:, :-1]
    who, when = np.indices(a.shape).reshape(2, -1)
    cells = {
        f"{name}_{j}": s.ravel() + rng.normal(0, 0.3, 1200)
        for name, s in {"a": a, "b": b}.items()
        for j in range(3)
    }
    pd.DataFrame({"who": who, "month": 6 * when, **cells}).to_csv("long.csv", index=False)
    printed = run("discover long.csv --channels prefix --id who --time month --out out").output
    assert "1 lagged edge between 2 channels, from 300 subjects" in printed
    assert "median interval of 6 (month)" in printed and "To (next visit)" in printed
    assert pd.read_csv("out/lagged_edges.csv").iloc[0, :2].tolist() == ["a", "b"]
    assert json.loads((study / "out/graph.json").read_text())["lagged_edges"][0]["target"] == "b"
    assert list(pd.read_csv("out/latents.csv"))[:2] == ["who", "month"]
    page = (study / "out/report.html").read_text()
    assert "on the next visit" in page and "cross-lagged model" in page
    assert "at the same visit" in run("effect out/result.mc2vae a b").output


def test_a_channel_may_be_called_as_a_design_is(study):
    (study / "bare.json").write_text('{"time": "t_*", "conditions": ["x"], "mood": "m_*"}')
    assert list(read_channels_file("bare.json")["channels"]) == ["time", "conditions", "mood"]


def test_a_trial_s_effect_comes_in_its_own_units(study, table, run):
    arm = np.array(["C", "T"] * 200)
    trial = table.filter(like="genes").add(8 * (arm == "T"), axis=0).assign(arm=arm)
    trial.to_csv("trial.csv")
    run("discover trial.csv --channels prefix --randomised arm --save trial")
    found = json.loads(run("effect trial arm genes_0 --between C T --json").output)
    means = trial.groupby("arm")["genes_0"].mean()
    assert abs(found["estimate"] - (means["T"] - means["C"])) < 0.5
    run("counterfactual trial trial.csv --do arm=T --out treated.csv")
    assert set(pd.read_csv("treated.csv")["arm"]) == {"T"}
