"""Child processes that answer requests, so that a hang or a crash costs one request only.

Requests and replies are lines of JSON. `multiprocessing` would not do: a Dask worker is a daemon
process, which it forbids to have children.
"""

import faulthandler
import json
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

import psutil

#: Seconds allowed for each step around timed work: imports, compiling, making data and scoring.
SET_UP_LIMIT = 600.0
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")


def _single_threaded_environment() -> dict[str, str]:
    """This process's environment and import path, with numerical libraries held to one thread."""
    threads = {f"{library}_NUM_THREADS": "1" for library in _THREAD_VARIABLES}
    return {**os.environ, **threads, "PYTHONPATH": os.pathsep.join(sys.path)}


class Child:
    """A Python process whose main module calls `serve`."""

    def __init__(self, module: str) -> None:
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115  (`stop` closes it)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_single_threaded_environment(),
            # Ctrl-C must reach the parent alone, or the runs under way would count as crashes.
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, **request: Any) -> dict[str, Any]:
        """Return the reply, whose `status` is "ok", or "failed" or "timeout" with a `reason`."""
        self._log.truncate(0)
        with suppress(BrokenPipeError):  # a child that has died is reported below
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        if reply := self._replies.readline():
            return dict(json.loads(reply))
        code = self._process.wait()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        if limit := re.search(r"Timeout \((.+)\)!", log):  # as faulthandler writes it
            return {"status": "timeout", "reason": f"Timeout: stopped at the limit of {limit[1]}"}
        last_words = log.strip().rpartition("\n")[2]
        return {"status": "failed", "reason": f"Crashed with exit code {code}. {last_words}"}

    def kill(self) -> None:
        """End the process and its own children. Safe while another thread waits in `ask`."""
        if self.alive:
            with suppress(psutil.NoSuchProcess):
                _kill_children(self._process.pid)
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        self.kill()
        for stream in (self._requests, self._replies, self._log):
            with suppress(BrokenPipeError):
                stream.close()


def serve(answer: Callable[..., dict[str, Any]]) -> None:
    """Answer the parent's requests until it goes away."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a toolkit prints must not be taken for a reply
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        request = json.loads(requests.get())
        stop_after(SET_UP_LIMIT)
        try:
            reply = {"status": "ok", **answer(**request)}
        except BaseException as error:  # Rust panics and SystemExit are not Exceptions
            reply = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
        faulthandler.cancel_dump_traceback_later()
        replies.write(json.dumps(reply, default=float) + "\n")
        replies.flush()


def stop_after(seconds: float) -> None:
    """End the process from a C thread, which works even if compiled code holds the GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)


def _listen(requests: "queue.SimpleQueue[bytes]") -> None:
    with os.fdopen(os.dup(0), "rb") as lines:
        for line in lines:
            requests.put(line)
    # The parent has ended, perhaps in the middle of a request.
    _kill_children(os.getpid())
    os._exit(0)


def _kill_children(pid: int) -> None:
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
