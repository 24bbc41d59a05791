import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import mc2vae_plugin
from mc2vae_plugin import FitError, Knowledge, Result, load
from mc2vae_plugin.cli.destinations import RESULT_FILES

DISCOVER = "discover data.csv --channels channels.json --id id"
TRUTH = {("genes", "protein"), ("diet", "protein"), ("protein", "symptoms")}


def arrows(outcome):
    content = json.loads(outcome.stdout, parse_constant=pytest.fail)
    assert list(content) == ["nodes", "edges"]
    return {(edge["source"], edge["target"]) for edge in content["edges"] if edge["directed"]}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def requests(monkeypatch):
    """Record what reaches `discover`, and stop there."""
    seen = []

    def stop(data, **keywords):
        seen.append(keywords)
        raise FitError("Stopped.")

    monkeypatch.setattr(mc2vae_plugin, "discover", stop)
    return seen


def test_the_table_shows_edges_checks_and_treatments(study, run):
    lines = [line.split() for line in run(DISCOVER).stdout.splitlines()]
    assert {(words[0], words[2]) for words in lines if words[1:2] == ["->"]} == TRUTH
    assert ["Checks"] in lines
    assert ["genes", "continuous", "3"] in [words[:3] for words in lines]


def test_json_stands_alone_and_notes_still_reach_the_user(study, table, run):
    table.assign(genes_flat=1.0).to_csv("data.csv")
    outcome = run(f"{DISCOVER} --json")
    assert arrows(outcome) == TRUTH
    assert "genes_flat" in outcome.stderr


def test_one_file_a_channel_is_joined_on_the_id(study, table, run):
    for seed, name in enumerate(["genes", "diet", "protein", "symptoms", "age"]):
        table.filter(regex=f"^{name}").sample(390, random_state=seed).to_csv(f"{name}.csv")
    files = "genes.csv diet.csv protein.csv symptoms.csv"
    outcome = run(f"discover {files} --id id --covariates age.csv --json --save fit")
    assert arrows(outcome) == TRUTH
    assert "lacks 10" in outcome.stderr
    assert list(load("fit").covariate_effects.index) == ["age"]


def test_a_covariates_file_gives_only_the_columns_that_the_channels_file_names(study, table, run):
    table.drop(columns="age").to_csv("data.csv")
    table[["age"]].assign(diagnosis=table["symptoms_0"] > 50).to_csv("people.csv")
    settings = json.loads(Path("channels.json").read_text()) | {"covariates": ["age"]}
    Path("channels.json").write_text(json.dumps(settings))
    run(f"{DISCOVER} --covariates people.csv --save fit")
    assert list(load("fit").covariate_effects.index) == ["age"]


def test_a_missing_code_from_a_flag_joins_those_given_by_column(study, table, run):
    coded = table.copy()
    coded.loc["0001", "genes_0"], coded.loc["0002", "diet_0"] = 51.5, 49.5
    coded.to_csv("data.csv")
    settings = json.loads(Path("channels.json").read_text()) | {"missing": {"genes": [51.5]}}
    Path("channels.json").write_text(json.dumps(settings))
    run(f"{DISCOVER} --missing 49.5 --save fit")
    gaps = load("fit").diagnostics.gaps
    assert {"genes_0", "diet_0"} <= set(gaps.loc[gaps["share"] > 0, "column"])


def test_out_writes_files_that_other_programs_read_with_names_as_text(study, run):
    names = {"genes": '<b>=1+1"', "diet": "[red]$x$\\", "protein": "=1+1", "symptoms": "[/]"}
    channels = {name: [f"{prefix}_*"] for prefix, name in names.items()}
    Path("channels.json").write_text(json.dumps({"channels": channels}))
    printed = run(f"{DISCOVER} --out new/found").stdout
    folder = study / "new/found"

    assert all(name in printed for name in names.values())
    assert {path.name for path in folder.iterdir()} == set(RESULT_FILES)
    expected = {(names[cause], names[effect]) for cause, effect in TRUTH}
    assert set(nx.read_graphml(folder / "graph.graphml").edges) == expected
    result = load(folder / "result.mc2vae")
    assert set(result.graph.directed_edges) == expected
    assert set(pd.read_csv(folder / "edges.csv")["target"]) == {"'=1+1", "[/]"}
    latents = pd.read_csv(folder / "latents.csv", dtype={"id": str}, index_col="id")
    assert latents.index[7] == "0007"
    assert latents["'=1+1"].to_numpy() == pytest.approx(result.latents["=1+1"].to_numpy())


def test_an_interrupt_leaves_an_earlier_folder_as_it_was(study, run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("found").mkdir()
    Path("found/edges.csv").write_text("earlier")
    before = contents(study)
    monkeypatch.setattr(Result, "save", interrupt)
    run(f"{DISCOVER} --out found", code=1)
    assert contents(study) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{DISCOVER} --out data.csv", "is a file"),
        (f"{DISCOVER} --out data.csv/deeper", "is a file"),
        (f"{DISCOVER} --out {'x' * 300}", "Cannot write"),
        (f"{DISCOVER} --save .", "is a folder"),
        (f"{DISCOVER} --save channels.json", "would replace the input"),
        (f"{DISCOVER} --save latents.csv", "would replace the input"),
        ("discover data.csv --out .", "would replace the input"),
        (f"{DISCOVER} --out found --save found", "--save"),
        (f"{DISCOVER} --type age", "NAME=VALUE"),
        (f"{DISCOVER} --latents genes=1 --latents genes=2", "twice"),
        (f"{DISCOVER} --require genes diet --forbid genes diet", "contradicts"),
        (f"{DISCOVER} --scheduler unused --bootstrap 0", "--bootstrap"),
    ],
)
def test_a_bad_request_is_refused_before_the_fit(study, run, requests, line, message):
    Path("latents.csv").symlink_to("data.csv")
    before = sorted(study.iterdir())
    assert message in run(line, code=2).stderr
    assert not requests
    assert sorted(study.iterdir()) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("discover absent.csv", "absent.csv"),
        ("discover data.csv --channels absent.json", "absent.json"),
        (f"{DISCOVER} --covariates aeg", "aeg"),
        (f"{DISCOVER} --method lingan", "lingam"),
        (f"{DISCOVER} --tier genez", "genez"),
        (f"{DISCOVER} --latents many", "many"),
    ],
)
def test_bad_input_gets_one_message_and_no_files(study, run, line, message):
    outcome = run(f"{line} --json --out found", code=2)
    assert message in outcome.stderr
    assert (outcome.stdout, len(outcome.stderr.splitlines())) == ("", 1)
    assert not Path("found").exists()


def test_flags_add_to_the_channels_file_and_win_over_it(study, run, requests):
    settings = {
        "channels": {"a": ["x"], "b": ["y"], "c": ["z"]},
        "covariates": ["age"],
        "missing": [-99],
        "column_types": {"x": "ordinal", "y": "ordinal"},
        "knowledge": {"tiers": [["a"], ["b"]], "required": [["a", "b"]]},
        "seed": 5,
        "bootstrap": 20,
    }
    Path("channels.json").write_text(json.dumps(settings))
    flags = (
        "--covariates sex,site --missing -9 --missing refused --type y=continuous --forbid c a "
        "--latents a=2 --latents b=auto --decoder mlp --device cpu --seed 0 --jobs 3"
    )
    assert run(f"{DISCOVER} {flags}", code=1).stderr == "Error: Stopped.\n"
    assert requests == [
        {
            "channels": settings["channels"],
            "id": "id",
            "covariates": ["age", "sex", "site"],
            "missing": [-99, -9, "refused"],
            "column_types": {"x": "ordinal", "y": "continuous"},
            "knowledge": Knowledge([["a"], ["b"]], [("a", "b")], [("c", "a")]),
            "latents": {"a": 2, "b": "auto"},
            "decoder": "mlp",
            "device": "cpu",
            "seed": 0,
            "bootstrap": 20,
            "n_jobs": 3,
        }
    ]


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from mc2vae_plugin.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'torch', 'numpy', 'pandas', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_curved_covariate_beside_a_category_makes_no_edges(study, table, run):
    curve = 4 * ((table.age - 60) / 8) ** 2
    bent = table.drop(columns="age").add(curve, axis=0)
    bent.assign(age=table.age, ward=["east", "west"] * 200).to_csv("data.csv")
    output = run("discover data.csv --channels channels.json --covariates age,ward").stdout
    assert output.startswith("3 edges between 4 channels")
    assert "age^2" in output
