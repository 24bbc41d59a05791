import json
import re
from pathlib import Path

import pandas as pd


def test_the_demo_beats_pc_and_its_files_run_as_it_says(study, run):
    lines = run("demo --out 'my study'").stdout.splitlines()
    _, ours, theirs = next(line.split() for line in lines if line.split()[:1] == ["SHD"])
    assert int(ours) < int(theirs)

    command = lines[-1].removeprefix("  mc2vae ").split(" --out ")[0]
    edges = json.loads(run(f"{command} --json").stdout)["edges"]
    truth = json.loads(Path("my study/reference.json").read_text())["edges"]
    assert {frozenset((e["source"], e["target"])) for e in edges} == set(map(frozenset, truth))


def test_the_demo_never_replaces_a_users_study(study, run):
    before = {path: path.read_bytes() for path in study.iterdir()}
    assert "exists" in run("demo --out .", code=2).stderr
    assert {path: path.read_bytes() for path in study.iterdir()} == before


def test_the_tutorials_dementia_commands_do_what_it_says(study, run, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page.split("## An omics study")[0], flags=re.DOTALL)
    printed = ""
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        program, rest = line.split(maxsplit=1)
        if program == "cd":
            monkeypatch.chdir(rest)
        else:
            printed += run(rest.replace("--bootstrap 200", "--bootstrap 2")).stdout

    assert re.search(r"SHD +0 ", printed)
    assert re.findall(r"pet on cognition is (not|-0)", printed) == ["not", "-0"]
    assert pd.read_csv("filled/pet.imputed.csv").count().min() == 800
    before, after = (
        pd.read_csv(path, index_col="subject").sort_index()
        for path in ("vascular.csv", "treated/vascular.counterfactual.csv")
    )
    pd.testing.assert_frame_equal(before, after)
