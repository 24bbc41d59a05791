"""Time one call in a child process, and end the process if the call outlasts its limit."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from numba.core import event

from mc2vae_benchmarks.isolation.processes import SET_UP_LIMIT, stop_after

T = TypeVar("T")


class _Compilations(event.Listener):  # type: ignore[misc]
    """Notices Numba compiling or loading code, and keeps that time off the limit."""

    def __init__(self, time_limit: float) -> None:
        self.time_limit, self.seen, self.depth = time_limit, False, 0

    def on_start(self, _: object) -> None:
        self.seen, self.depth = True, self.depth + 1
        stop_after(SET_UP_LIMIT)

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if not self.depth:
            stop_after(self.time_limit)


def timed(work: Callable[[], T], time_limit: float) -> tuple[T, float, bool]:
    """Return the result, the seconds, and whether they include importing or compiling."""
    modules, compilations = len(sys.modules), _Compilations(time_limit)
    with event.install_listener("numba:compiler_lock", compilations):
        stop_after(time_limit)
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
    stop_after(SET_UP_LIMIT)
    return result, seconds, compilations.seen or len(sys.modules) > modules
