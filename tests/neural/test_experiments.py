import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mc2vae_benchmarks.cli import main
from mc2vae_benchmarks.images.counterfactuals import Counterfactual
from mc2vae_benchmarks.images.pendulum import Scenes, render


def test_the_shadow_under_a_high_sun_is_the_pendulum_seen_from_above():
    scene = Scenes(np.array([np.pi / 6]), np.array([0.5]), np.zeros((1, 2)))
    reach = 0.36 / 2  # the rod's length times sin(30 degrees)
    assert scene.labels().iloc[0, 2:].tolist() == pytest.approx([reach + 0.14, 0.5 + reach / 2])
    darkness = 1 - render(scene.labels(), 100)[0, 90, :, 0]
    assert np.average(np.arange(100) + 0.5, weights=darkness) == pytest.approx(59, abs=0.1)


@pytest.mark.parametrize(("concept", "in_sky"), [("shadow_length", False), ("light", True)])
def test_an_unchanged_image_scores_one_and_only_causes_change_the_sky(concept, in_sky):
    scenes = Scenes.draw(5, 0)
    before, true = render(scenes.labels()), render(scenes.labels({concept: 0.3}))
    scores = Counterfactual(before, before, true).scores()
    assert scores["error"] == pytest.approx(1)
    assert (scores["due to light and pendulum"] > 0) == in_sky
    assert scores["due to shadow"] > 0


def test_the_paper_command_writes_its_runs_tables_and_figures(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- results: paper-edges -->\n<!-- end -->\n")
    flags = ["--seeds", "1", "--epochs", "1", "--jobs", "1", "--out", tmp_path, "--page", page]
    outcome = CliRunner().invoke(main, ["paper", *map(str, flags)])
    assert outcome.exit_code == 0, outcome.output
    runs = pd.read_csv(tmp_path / "paper.csv")
    assert runs.query("method == 'default'")["total"].tolist() == [3, 2, 3, 2, 10, 4]
    assert (runs["detected"] == runs["total"] - runs["missing"] + runs["incorrect"]).all()
    assert "| D3, complete | as published | 10 | 10 | 2 | 2 | 3 |" in page.read_text()
    assert (tmp_path / "paper-figure-4.png").read_bytes().startswith(b"\x89PNG")
