import json
import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mc2vae_benchmarks.cli import main
from mc2vae_benchmarks.speed import inputs, measuring, peers, runner, work
from mc2vae_benchmarks.speed.work import Work
from mc2vae_plugin.cli import main as cli
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.simulate import Design, simulate


def test_rows_are_chosen_by_pattern():
    assert [case.name for case in runner.select(["read-npy-*l", "wide"])] == [
        "wide",
        "read-npy-small",
    ]
    with pytest.raises(InputError, match="Did you mean 'reference'"):
        runner.select(["referense"])


def test_a_row_reaches_the_file_and_the_page(tmp_path):
    page = tmp_path / "speed.md"
    page.write_text("<!-- results: speed-python -->\n<!-- end -->\n")
    arguments = ["speed", "--rows", "read-npy-small", "--out", str(tmp_path), "--page", str(page)]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    (row,) = pd.read_csv(tmp_path / "speed.csv").itertuples()
    assert row.ratio == pytest.approx(row.seconds / row.peer_seconds)
    assert "| read-npy-small | noisy:n=2000 |" in page.read_text()


def test_memory_is_the_rise_during_the_call(monkeypatch):
    def hold_100_megabytes():
        block = np.ones(12_500_000)
        time.sleep(0.3)
        return block.sum()

    monkeypatch.setattr(measuring, "timed", lambda call, _: (call(), 5.0, False))
    assert measuring.measure(hold_100_megabytes).megabytes == pytest.approx(100, abs=20)


def test_shared_work_is_timed_once_and_multiplied(monkeypatch):
    costs = iter([measuring.Cost(2.0, 7.0)])
    monkeypatch.setattr(measuring, "measure", lambda *_: next(costs))
    measurer = measuring.Measurer()
    assert measurer.cost(Work("a", "b", list)) == measuring.Cost(2.0, 7.0)
    assert measurer.cost(Work("a", "b", list, times=3)) == measuring.Cost(6.0, 7.0)


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_the_chunked_floor_reads_all_of_the_tall_file(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in (inputs, peers):
        monkeypatch.setattr(module, "CHUNK_ROWS", 100)
    values, _ = inputs.tall_array(250)
    path, _ = inputs.tall_file(250, kind)
    np.testing.assert_allclose(peers.chunked_gram(path).diagonal(), (values**2).sum(0), rtol=1e-4)


def test_a_real_set_s_environment_reaches_the_command(tmp_path, monkeypatch):
    simulate(Design(200, 3, 2, sites=2), seed=0).write(tmp_path)
    (tmp_path / "reference.json").write_text('{"edges": [], "environment": "site"}')
    channels = json.loads((tmp_path / "channels.json").read_text())["channels"]
    (tmp_path / "channels.json").write_text(json.dumps({"channels": channels}))
    monkeypatch.setattr(work, "_run", lambda _, *given: CliRunner().invoke(cli, map(str, given)))
    assert work.real_command(tmp_path).prepare()().exit_code == 0
