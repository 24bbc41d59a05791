"""One run, inside a worker process: make the data, time the fit, score it."""

import faulthandler
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

from numba.core import event

from mc2vae_benchmarks.grid.provenance import versions
from mc2vae_benchmarks.grid.scoring import score
from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.processes import serve
from mc2vae_benchmarks.scenarios import Scenario
from mc2vae_benchmarks.scenarios.problem import Problem
from mc2vae_plugin import discover
from mc2vae_plugin.registry import find_method

T = TypeVar("T")

#: Seconds allowed for each step around the fit: imports, compiling, making data and scoring.
_SET_UP_LIMIT = 600.0


class Trials:
    """Runs trials one after another, and remembers which methods are warm."""

    def __init__(self) -> None:
        self._warm: set[str] = set()

    def __call__(self, method: str, scenario: str, seed: int, time_limit: float) -> dict[str, Any]:
        label = Label.parse(method)
        _stop_after(_SET_UP_LIMIT)
        try:
            find_method(label.name)
            problem = _problem(scenario, seed)
            fit = partial(
                discover, **problem.inputs, method=label.name, seed=seed, **label.settings
            )
            result, seconds, loaded_code = _timed(fit, time_limit)
            if loaded_code or method not in self._warm:
                result, seconds, _ = _timed(fit, time_limit)
                self._warm.add(method)
            scores = score(label.name, result.graph, result.latents, problem.reference)
        finally:
            faulthandler.cancel_dump_traceback_later()
        return {**scores, "seconds": seconds, "n": len(result.latents), "versions": versions()}


class _Compilations(event.Listener):  # type: ignore[misc]
    """Notices Numba compiling or loading code, and keeps that time off the limit."""

    def __init__(self, time_limit: float) -> None:
        self.time_limit, self.seen, self.depth = time_limit, False, 0

    def on_start(self, _: object) -> None:
        self.seen, self.depth = True, self.depth + 1
        _stop_after(_SET_UP_LIMIT)

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if not self.depth:
            _stop_after(self.time_limit)


def _timed(fit: Callable[[], T], time_limit: float) -> tuple[T, float, bool]:
    """Return the result, the seconds, and whether they include importing or compiling."""
    modules, compilations = len(sys.modules), _Compilations(time_limit)
    with event.install_listener("numba:compiler_lock", compilations):
        _stop_after(time_limit)
        start = time.perf_counter()
        result = fit()
        seconds = time.perf_counter() - start
    _stop_after(_SET_UP_LIMIT)
    return result, seconds, compilations.seen or len(sys.modules) > modules


def _stop_after(seconds: float) -> None:
    """End the process from a C thread, which works even if compiled code holds the GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)


@lru_cache(maxsize=1)
def _problem(address: str, seed: int) -> Problem:
    return Scenario.parse(address).problem(seed)


if __name__ == "__main__":
    serve(Trials())
