import os
import queue
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mc2vae_plugin import Result, progress

DISCOVER = "discover data.csv --channels channels.json --id id --bootstrap 0"
PRINTER = """
from mc2vae_plugin.cli import main
main.command("say")(lambda: __import__("sys").stdout.write("edges"))
main(["say"])
"""


def test_sigterm_while_writing_leaves_no_drafts(study, run, monkeypatch):
    before = signal.getsignal(signal.SIGTERM)

    def terminate(*_):
        assert signal.getsignal(signal.SIGTERM) != before  # or this would end the tests
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Result, "save", terminate)
    run(f"{DISCOVER} --out found", code=128 + signal.SIGTERM)
    assert not list(Path("found").iterdir())
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("redirect", "code", "message"),
    [
        (">/dev/full", 1, "Error: Cannot write the output: No space left on device.\n"),
        (">&-", 0, ""),
    ],
)
def test_a_full_or_closed_stdout_gives_no_traceback(redirect, code, message):
    line = ["sh", "-c", f'"$0" -c "$1" {redirect}', sys.executable, PRINTER]
    buffered = os.environ | {"PYTHONUNBUFFERED": "", "LC_ALL": "C"}
    done = subprocess.run(line, capture_output=True, text=True, check=False, env=buffered)
    assert (done.returncode, done.stderr) == (code, message)


def test_the_report_names_the_input_without_its_folder(study, table, run):
    path = study / "data.csv"
    path.write_text(f"A study\nof diet\n\n{table.to_csv()}\nSource: the clinic\n")
    run(f"{DISCOVER.replace('data.csv', str(path))} --out found")
    page = Path("found/report.html").read_text(encoding="utf-8")
    assert "data.csv" in page and study.name not in page


def test_long_work_says_how_far_it_is_only_when_asked_to(monkeypatch, capsys):
    monkeypatch.setattr(progress, "FIRST_WAIT", 0.01)
    lines = queue.Queue()
    with progress.heartbeat(lines.put):
        for step in progress.track(range(5), "Bootstrap"):
            while step == 3 and not lines.get(timeout=30).endswith(" s. Bootstrap, 3 of 5 done."):
                pass
    assert list(progress.track(range(2), "Quiet")) == [0, 1]
    assert capsys.readouterr() == ("", "")
