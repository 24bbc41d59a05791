import psutil
import pytest

from mc2vae_benchmarks.isolation.processes import Child

SERVER = """
import os, re
from mc2vae_benchmarks.isolation.processes import serve, stop_after

def answer(task):
    print("chatter from a toolkit", flush=True)
    if task == "hang":
        stop_after(0.1)
        re.match("(a+)+$", "a" * 99 + "b")  # compiled code that never returns to Python
    if task == "crash":
        os._exit(7)
    if task == "exit":
        raise SystemExit("no more")
    return {"pid": os.getpid()}

serve(answer)
"""


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "server.py").write_text(SERVER)
    monkeypatch.syspath_prepend(tmp_path)
    started = Child("server")
    yield started
    started.stop()


def test_an_error_costs_one_request_and_stop_ends_the_process(child):
    pid = child.ask(task="pid")["pid"]
    assert child.ask(task="exit") == {"status": "failed", "reason": "SystemExit: no more"}
    assert child.ask(task="pid") == {"status": "ok", "pid": pid}
    child.stop()
    assert not psutil.pid_exists(pid)


def test_a_hang_in_compiled_code_is_stopped(child):
    assert child.ask(task="hang")["status"] == "timeout"
    assert not child.alive


def test_a_crash_is_reported_with_its_exit_code(child):
    assert "exit code 7" in child.ask(task="crash")["reason"]
