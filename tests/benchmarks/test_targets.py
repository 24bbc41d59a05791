import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mc2vae_benchmarks.cli import main
from mc2vae_benchmarks.grid import runner
from mc2vae_benchmarks.grid.store import as_table
from mc2vae_benchmarks.grid.trial import Trials
from mc2vae_benchmarks.scenarios import FAMILIES, ROUGH_FAMILIES, make
from mc2vae_benchmarks.targets import cycles, designs, honesty, real, rough, textbook
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol
from mc2vae_benchmarks.targets.verdicts import Criterion, Measured, mean_of, ratio_of
from mc2vae_plugin.metrics import calibration_curve

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"


def invented(runs, scores):
    """A table of results in which each run has the scores that `scores(run)` gives."""
    keys = ("method", "scenario", "seed")
    return as_table(dict(zip(keys, r.key, strict=True), status="ok") | scores(r) for r in runs)


def write_sets(folder, names, reference):
    study = make("plain:n=150:channels=3:edges=2:columns=3", 0)
    for name in names:
        study.write(folder / name)
        (folder / name / "reference.json").write_text(json.dumps(reference))


@pytest.mark.parametrize(
    ("measured", "failed", "verdict"),
    [
        (Measured(3.0), 0, "met"),
        (Measured(3.1), 0, "missed"),
        (Measured(3.3, 0.16), 0, "met within error"),
        (Measured(3.3, 0.14), 0, "missed"),
        (Measured(0.7, 0.14), 0, "missed"),
        (Measured(2.0, 0.1), 1, "missed"),
        (Measured(), 1, "not run"),
        (Measured(), 0, "not measured"),
    ],
)
def test_a_verdict_allows_two_standard_errors(measured, failed, verdict):
    assert Criterion("data", "measure", measured, 1, 3, failed=failed).verdict == verdict


def test_standard_errors_agree_with_the_jackknife():
    rng = np.random.default_rng(0)
    totals = pd.Series(rng.poisson(10, 500))
    hits = pd.Series(rng.binomial(totals, rng.beta(1, 3, 500)))
    left_out = (hits.sum() - hits) / (totals.sum() - totals)
    expected = hits.sum() / totals.sum(), math.sqrt(499 * left_out.var(ddof=0))
    assert ratio_of(hits, totals) == pytest.approx(expected, rel=0.01)
    assert mean_of(hits) == pytest.approx((hits.mean(), hits.sem()))


def test_every_family_has_a_target():
    assert set(textbook.FIRST_VERSION) == set(FAMILIES)
    assert {*rough.TARGETS, "panel"} == set(ROUGH_FAMILIES)


def test_rough_families_are_judged_by_their_own_runs():
    protocol = AccuracyProtocol("mc2vae", range(2))
    good = {"arrows": 14, "right_arrows": 14, "wrong_arrows": 0, "false_links": 0}
    good |= {"lagged_found": 5, "lagged_false": 1}
    odd = {
        ("mc2vae", "weak"): good | {"wrong_arrows": 7},
        ("mc2vae", "sites"): {"status": "failed"},
        ("fci", "hidden"): good | {"right_arrows": 2},
    }
    results = invented(rough.runs(protocol), lambda run: odd.get(run.key[:2], good))
    tables = rough.report(protocol, results).summaries
    table = tables["rough-families"].set_index("data")
    assert table.loc["weak", "wrong share"] == "50% ± 0% (≤ 12%)"
    verdicts = table.loc[["hidden", "weak", "sites", "hidden, by fci"], "verdict"].tolist()
    assert verdicts == ["met", "missed: wrong share", "not run", ""]
    panel = tables["panel"].set_index("data")["verdict"].to_dict()
    assert panel == {"panel": "missed: false lagged edges", "panel, by lagged-pc": ""}


def test_textbook_families_may_lose_a_little_shd_and_gain_no_wrong_arrow():
    protocol = AccuracyProtocol("mc2vae", range(2), quick=True)

    def scores(run):
        shd, wrong, false = textbook.FIRST_VERSION[run.key[1]]
        wrong += 0.01 * (run.key[1] == "few")
        counts = {"wrong_arrows": wrong, "false_links": false, "unsupported": 1, "unorientable": 9}
        return counts | {"shd": shd + 0.5}

    results = invented(textbook.runs(protocol), scores)
    table = textbook.report(protocol, results).summaries["textbook-families"].set_index("data")
    missed = table.loc[table["verdict"] != "met", "verdict"].to_dict()
    assert missed == {"few": "missed: wrong arrows", "null": "missed: SHD"}


def test_the_ten_are_summed_only_when_all_have_run(tmp_path):
    write_sets(tmp_path, real.THE_TEN, {"present": []})
    protocol = AccuracyProtocol("mc2vae", range(9), tmp_path, quick=True)
    counts = {"right_arrows": 3, "wrong_arrows": 0, "missed_links": 2}
    results = invented(real.runs(protocol), lambda _: counts)
    row = real.report(protocol, results).summaries["real-data"].iloc[0].tolist()
    assert row[1:] == ["30 (≥ 25)", "0 (≤ 4)", "20 (≤ 16)", "missed: missed links"]
    assert real.report(protocol, results[1:]).summaries["real-data"]["verdict"].item() == "not run"


def test_an_experiment_is_judged_against_gies(tmp_path):
    write_sets(tmp_path, ["sachs"], {"present": []})
    protocol = AccuracyProtocol("mc2vae", range(2), tmp_path)
    counts = {"mc2vae": (4, 0), "gies": (5, 2)}
    results = invented(
        designs.runs(protocol),
        lambda run: dict(zip(("right_arrows", "wrong_arrows"), counts[run.method], strict=True)),
    )
    row = designs.report(protocol, results).summaries["declared-designs"].iloc[0]
    assert row.tolist()[2:] == ["4 (≥ 5)", "0 (≤ 2)", "missed: right arrows"]


def test_cycles_are_fitted_alone_and_refusals_stay_out_of_the_total(tmp_path):
    rng = np.random.default_rng(0)
    mood, noise = rng.standard_normal((2, 800))
    items = (1.5 + mood[:, None] + 0.3 * rng.standard_normal((800, 4))).round().clip(0, 3)
    table = pd.DataFrame(items, columns=list("abcd")).assign(cycle=np.arange(800) % 2)
    table = table.assign(always=mood + noise, once=np.where(table["cycle"], noise, 0))
    table["once"] += rng.standard_normal(800)
    table.loc[:99, "a"] = 9
    channels = {"depression": list("abcd"), "always": ["always"], "once": ["once"]}
    (folder := tmp_path / "nhanes").mkdir()
    table.to_csv(folder / "data.csv", index=False)
    spec = {"channels": channels, "missing": {"depression": [9]}}
    (folder / "channels.json").write_text(json.dumps(spec))
    report = cycles.report(AccuracyProtocol("pc", range(2), tmp_path), None)
    shared, share, validity, _ = report.summaries["cycles"]["found"]
    assert (shared, share) == ("1", "50%") and float(validity) > 0.98


def test_overconfident_supports_and_narrow_intervals_miss_their_targets():
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame({"support": rng.random(8000), "study": np.arange(8000) % 40})
    truth = rng.random(8000) < np.minimum(pairs["support"], 0.6)
    pairs = pairs.assign(direction_support=pairs["support"], right=truth * 1.0)
    criteria = honesty.judge_supports(pairs, calibration_curve(pairs["support"], truth))
    assert [c.verdict for c in criteria] == ["met", "met", "met", "missed", "missed"]

    bounds = {"low": [0, 0, 0.1, np.nan], "high": [0, 1, 0.3, np.nan]}
    effects = pd.DataFrame({"seed": [0, 0, 1, 1], "truth": 0.2, **bounds})
    assert [c.measured.value for c in honesty.judge_intervals(effects)] == [0.5, 0.5]


def test_the_command_fills_every_region_of_its_page(tmp_path, monkeypatch):
    """Only the folder's runs are real, and they are done in this process."""
    monkeypatch.setattr("mc2vae_benchmarks.grid.trial.timed", lambda fit, _: (fit(), 0.0, False))
    monkeypatch.setattr(honesty, "_MIXTURE", ["plain:n=100:channels=4"])

    def attempt(run, _):
        reply = {"status": "failed", "reason": "left out"}
        if run.scenario.kind == "folder" and not run.scenario.label.settings:
            reply = {"status": "ok"} | Trials()(run.method, run.scenario.address, run.seed, 9)
        return dict(zip(("method", "scenario", "seed"), run.key, strict=True)) | reply

    monkeypatch.setattr(runner, "_attempt", attempt)
    edge = make("plain:n=150:channels=3:edges=2:columns=3", 0).dag.directed_edges[0]
    write_sets(tmp_path, ["star"], {"present": [edge]})
    names = re.findall(r"<!-- results: (.+) -->", PAGE.read_text("utf-8"))
    page = tmp_path / "page.md"
    page.write_text("".join(f"<!-- results: {name} -->\nSTALE\n<!-- end -->\n" for name in names))
    flags = f"--quick --seeds 2 --method pc --jobs 1 --data {tmp_path} --out {tmp_path}/out"
    done = CliRunner().invoke(main, ["targets", *flags.split(), "--page", str(page)])
    text = page.read_text("utf-8")
    assert done.exit_code == 0, done.output
    # One belongs to another command, and the other keeps its old figures.
    assert re.findall(r"results: (.+) -->\nSTALE", text) == ["cohorts", "cycles"]
    assert (tmp_path / "images" / "reliability.png").exists()
    assert "| star | 0 / 0 / 0 |" in text and "| panel, by pc | left out |" in text
    assert "| section cycles | It needs the folder nhanes in --data. |" in text


def test_a_misspelt_section_is_refused():
    done = CliRunner().invoke(main, ["targets", "--sections", "rugh"])
    assert done.exit_code == 2 and "Did you mean 'rough'" in done.output
