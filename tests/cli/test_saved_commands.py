import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import discover, load


def read(source):
    return pd.read_csv(source, dtype={"id": str}, index_col="id")


@pytest.fixture(autouse=True)
def printed(study, run):
    return run("discover data.csv --channels channels.json --id id --save fit").stdout


def test_show_prints_what_discover_did(printed, run):
    assert printed.startswith(run("show fit").stdout)


def test_report_writes_the_page(run):
    run("report fit --out page.html")
    assert "400 subjects" in Path("page.html").read_text(encoding="utf-8")


def test_effect_is_the_product_along_the_path(run):
    found = json.loads(run("effect fit genes symptoms --json").stdout)
    assert found["identified"] is True
    assert found["low"] < found["estimate"] < found["high"]
    assert found["estimate"] == pytest.approx(0.5, abs=0.1)  # 1 x 1, over a deviation of 2
    assert f"{found['estimate']:.2f}" in run("effect fit genes symptoms").stdout


def test_encode_scores_new_rows_by_their_ids(table, run):
    table.iloc[[30, 2], ::-1].to_csv("new.csv")
    scores = read(io.StringIO(run("encode fit new.csv").stdout))
    np.testing.assert_allclose(scores.loc[["0030", "0002"]], load("fit").latents.iloc[[30, 2]])


def test_impute_fills_gaps_and_keeps_the_rest(table, run):
    table.assign(protein_0=np.nan).to_csv("new.csv")
    run("impute fit new.csv --out filled.csv")
    filled = read("filled.csv")
    assert filled["protein_0"].corr(table["protein_0"]) > 0.8
    assert filled["protein_1"].equals(table["protein_1"])


def test_a_counterfactual_moves_only_what_is_downstream(table, run):
    run("counterfactual fit data.csv --shift protein=1 --out .")
    genes, symptoms = (read(f"{name}.counterfactual.csv") for name in ("genes", "symptoms"))
    assert genes.equals(table[genes.columns])
    change = symptoms - table[symptoms.columns]
    np.testing.assert_allclose(change, 10 * np.sqrt(3) / 2, atol=1.2)


def test_channel_names_cannot_leave_the_folder_or_share_a_file(table, study, run):
    names = {"genes": "../up", "diet": "a/b", "protein": "A:b"}
    channels = {name: f"{prefix}_*" for prefix, name in names.items()}
    discover("data.csv", channels, id="id").save("odd")
    run("impute odd data.csv --out filled")
    files = sorted((study / "filled").iterdir())
    assert [read(path).columns[0] for path in files] == ["genes_0", "diet_0", "protein_0"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show data.csv", "data.csv"),
        ("report fit --out fit", "would replace the input"),
        ("encode fit data.csv --out data.csv", "would replace the input"),
        ("impute fit data.csv --out data.csv", "would replace the input"),
        ("effect fit genes symptom", "symptoms"),
        ("counterfactual fit data.csv", "--do"),
        ("counterfactual fit data.csv --do genes=high", "not one of its values"),
        ("counterfactual fit data.csv --do genes=1 --shift genes=1", "Both"),
    ],
)
def test_bad_requests_are_refused(run, line, message):
    assert message in run(line, code=2).stderr


def test_an_answer_that_hangs_on_an_undirected_edge_names_the_flag_that_settles_it(run):
    discover("data.csv", {"a": "protein_*", "b": "symptoms_*"}, id="id").save("pair")
    found = json.loads(run("effect pair a b --json").stdout, parse_constant=pytest.fail)
    assert (found["identified"], found["estimate"]) == (False, None)
    assert "--require" in run("counterfactual pair data.csv --do a=1", code=2).stderr


def test_images_go_to_arrays_and_shared_column_names_get_their_channel(table, run):
    arrays = {name: table.filter(like=name).to_numpy() for name in ("genes", "protein")}
    arrays["scan"] = np.tile(table.filter(like="symptoms"), 3).reshape(-1, 3, 3)
    arrays["scan"] += np.random.default_rng(0).standard_normal((400, 3, 3))
    for name, values in arrays.items():
        np.save(name, values)
    run("discover genes.npy protein.npy --save tables")
    header = run("impute tables genes.npy protein.npy").stdout.splitlines()[0]
    assert header == "subject,genes:0,genes:1,genes:2,protein:0,protein:1,protein:2"

    run("discover genes.npy scan.npy --decoder linear --save images")
    assert "folder" in run("impute images genes.npy scan.npy", code=2).stderr
    run("impute images genes.npy scan.npy --out filled")
    np.testing.assert_array_equal(np.load("filled/scan.imputed.npy"), arrays["scan"])
