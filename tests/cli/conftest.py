import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mc2vae_plugin.cli import main


@pytest.fixture(scope="session")
def table():
    """400 subjects of genes -> protein <- diet and protein -> symptoms, three columns each."""
    rng = np.random.default_rng(0)
    genes, diet, protein, symptoms, age = rng.standard_normal((5, 400))
    protein += genes - diet
    latents = {"genes": genes, "diet": diet, "protein": protein, "symptoms": symptoms + protein}
    columns = {
        f"{name}_{k}": 50 + 10 * (s / s.std() + 0.5 * rng.standard_normal(400))
        for name, s in latents.items()
        for k in range(3)
    }
    ids = pd.Index([f"{k:04}" for k in range(400)], name="id")
    return pd.DataFrame({"age": 60 + 8 * age, **columns}, ids).round(3)


@pytest.fixture
def study(table, tmp_path, monkeypatch):
    """Work in a folder that holds `data.csv` and `channels.json`."""
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv")
    channels = {name: [f"{name}_*"] for name in ("genes", "diet", "protein", "symptoms")}
    (tmp_path / "channels.json").write_text(json.dumps({"channels": channels}))
    return tmp_path


@pytest.fixture
def run():
    """Run a command line, and check how it exits."""

    def invoke(line, code=0):
        outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert outcome.exit_code == code, outcome.output
        return outcome

    return invoke
