import json
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["cohort", "dementia"])
def test_the_demo_beats_pc_and_its_files_run_as_it_says(study, run, name):
    lines = run(f"demo --study {name} --out 'my study'").stdout.splitlines()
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
