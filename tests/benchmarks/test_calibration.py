import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mc2vae_benchmarks.calibration.checks import contradicts
from mc2vae_benchmarks.calibration.effects import beside_truth
from mc2vae_benchmarks.calibration.imputation import conditional_means
from mc2vae_benchmarks.cli import main
from mc2vae_plugin import Graph, discover
from mc2vae_plugin.simulate import Design, simulate

DOCS = Path(__file__).parents[2] / "docs"


def test_the_best_guess_is_the_regression_on_what_was_seen():
    given = np.array([[3.0, np.nan], [np.nan, np.nan], [0.0, 1.0]])
    filled = conditional_means(given, np.array([1.0, 10.0]), np.array([[4.0, 2.0], [2.0, 9.0]]))
    assert filled == pytest.approx(np.array([[3, 11], [1, 10], [0, 1]]))


def test_an_edge_is_wrong_if_absent_or_reversed_but_not_if_undirected():
    dag = Graph("abc", [[0, 1, 0], [0, 0, 0], [0, 1, 0]])
    found = Graph("abc", [[0, 0, 1], [1, 0, 1], [1, 1, 0]])
    verdicts = [contradicts(dag, found, tuple(edge)) for edge in ("ba", "ac", "bc")]
    assert verdicts == [True, True, False]


def test_true_effects_take_the_signs_of_the_fitted_latents():
    study = simulate(Design(20_000, channels=4, edges=4, columns=(4, 4)), 1)
    table = beside_truth(
        discover(study.data, knowledge={"required": study.dag.directed_edges}), study
    )
    assert len(table) >= 4 and np.allclose(table["estimate"], table["truth"], atol=0.05)


def test_the_command_fills_every_region_of_the_manual(tmp_path):
    text = "".join(
        (DOCS / name).read_text("utf-8")
        for name in ("results.md", "interventions.md", "pipelines.md")
    )
    names = re.findall(r"<!-- results: (.+) -->", text)
    page = tmp_path / "page.md"
    page.write_text("".join(f"<!-- results: {name} -->\n<!-- end -->\n" for name in names))
    flags = ["--seeds", "1", "--out", tmp_path, "--page", page]
    outcome = CliRunner().invoke(main, ["calibration", *map(str, flags)])
    assert outcome.exit_code == 0, outcome.output
    assert sorted(names) == sorted(path.stem for path in tmp_path.glob("*.csv"))
    assert page.read_text().count("-->\n\n| ") == len(names)
    best, ours, mean = pd.read_csv(tmp_path / "imputation.csv")["error"]
    assert ours == pytest.approx(best, abs=0.01) and ours < mean - 0.05
