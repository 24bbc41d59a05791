from collections import Counter
from pathlib import Path

import pytest

from mc2vae_benchmarks.grid.plan import plan
from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.scenarios import FAMILIES, make
from mc2vae_plugin.errors import InputError

CONFIG = """
methods = ["mc2vae", "pc"]
seeds = 3
[[grid]]
scenarios = ["noisy", "null"]
[[grid]]
methods = ["pc"]
scenarios = ["noisy"]
seeds = 5
[[grid]]
scenarios = ["few"]
sweep = { n = [100, 200], reliability = [0.5] }
"""


def counts(runs):
    return Counter(run.key[:2] for run in runs)


def test_a_label_has_one_spelling():
    label = Label.parse(r"C:\data: b = True:a=0.5:summary=mean")
    assert label == Label(r"C:\data", {"a": 0.5, "b": True, "summary": "mean"})
    assert Label.parse(str(label)) == label and str(label).startswith(r"C:\data:a=0.5")


def test_grids_inherit_and_overlap_and_flags_win(tmp_path):
    (config := tmp_path / "bench.toml").write_text(CONFIG)
    found = counts(plan({}, config, None))
    assert found["pc", "noisy"] == 5 and found["mc2vae", "noisy"] == found["pc", "null"] == 3
    assert {s for _, s in found} == {
        "noisy",
        "null",
        "few:n=100",
        "few:n=200",
        "few:reliability=0.5",
    }
    assert set(counts(plan({"seeds": 1}, config, None)).values()) == {1}


def test_real_data_are_run_once(tmp_path):
    make("few:n=20", 0).write(tmp_path / "survey")
    runs = plan({"methods": "pc", "scenarios": "null", "seeds": 4}, None, tmp_path)
    assert counts(runs) == {("pc", "null"): 4, ("pc", "survey"): 1}


def test_two_folders_of_one_name_are_refused(tmp_path):
    for parent in "ab":
        make("few:n=20", 0).write(tmp_path / parent / "survey")
    with pytest.raises(InputError, match="both called 'survey'"):
        plan({"scenarios": [tmp_path / "a/survey", tmp_path / "b/survey"]}, None, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "lingan"}, "Did you mean 'lingam'"),
        ({"methods": "pc:alfa=0.1"}, "Did you mean 'alpha'"),
        ({"methods": " , "}, "at least one"),
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"seeds": 0}, "from 1"),
        ({"time_limit": -1}, "time_limit"),
        ({"sweep": {"n": 5}}, "a list"),
    ],
)
def test_wrong_settings_are_refused_before_any_run(settings, message):
    with pytest.raises(InputError, match=message):
        plan(settings, None, None)


def test_the_manuals_grid_covers_every_family():
    found = counts(plan({}, Path(__file__).parents[2] / "benchmarks/manual.toml", None))
    assert all(found["mc2vae", name] >= 20 and found["pc", name] for name in FAMILIES)
