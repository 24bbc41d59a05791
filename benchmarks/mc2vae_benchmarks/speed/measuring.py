"""Time and memory of each case, inside a child process."""

import ctypes
import os
import platform
import statistics
import threading
import tracemalloc
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from mc2vae_benchmarks.isolation.processes import serve
from mc2vae_benchmarks.isolation.stopwatch import timed
from mc2vae_benchmarks.speed.cases import all_cases
from mc2vae_benchmarks.speed.peers import Call
from mc2vae_benchmarks.speed.work import Work

_TIME_LIMIT = 300.0
#: A call that takes this many seconds is timed once. Quicker ones are repeated for about as long.
_LONG = 1.0
_MOST_REPEATS = 25
_SAMPLE_SECONDS = 0.005
#: Listing child processes is slow, so it is done at every this many samples.
_SAMPLES_A_LISTING = 40


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


class Measurer:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Cost] = {}

    def __call__(self, name: str, folder: str, data: str) -> dict[str, Any]:
        os.chdir(folder)
        case = all_cases(Path(data) if data else None)[name]
        ours = self.cost(case.ours)
        peer = [self.cost(work) for work in case.peer]
        return {
            "seconds": ours.seconds,
            "megabytes": ours.megabytes,
            "peer_seconds": sum(cost.seconds for cost in peer),
            "peer_megabytes": sum(cost.megabytes for cost in peer),
        }

    def cost(self, work: Work) -> Cost:
        """Measure `work`, unless an earlier case has."""
        key = work.name, work.scenario
        if key not in self._known:
            self._known[key] = measure(work.prepare(), work.repeats)
        return Cost(self._known[key].seconds * work.times, self._known[key].megabytes)


def measure(call: Call, least_repeats: int = 1) -> Cost:
    """Return the median time of warm calls, and the most memory that one adds."""
    seconds, megabytes, loaded_code = _watched(call)
    if loaded_code:
        seconds, megabytes, _ = _watched(call)
    if seconds >= _LONG and least_repeats == 1:
        return Cost(seconds, megabytes)
    repeats = max(least_repeats, min(round(_LONG / seconds), _MOST_REPEATS))
    seconds = statistics.median(timed(call, _TIME_LIMIT)[1] for _ in range(repeats))
    traced = _traced_megabytes(call) if seconds < _LONG else 0.0
    return Cost(seconds, max(megabytes, traced))


def _traced_megabytes(call: Call) -> float:
    """Python's and NumPy's own peak. In a quick call it can fall between two samples."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _watched(call: Call) -> tuple[float, float, bool]:
    """Time the call, and sample how far the resident memory of our process tree rises."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # pages kept from earlier work would hide the rise
    done, samples = threading.Event(), [_resident(_process_tree())]

    def watch() -> None:
        while not done.is_set():
            processes = _process_tree()
            for _ in range(_SAMPLES_A_LISTING):
                samples.append(_resident(processes))
                done.wait(_SAMPLE_SECONDS)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        _, seconds, loaded_code = timed(call, _TIME_LIMIT)
    finally:
        done.set()
        watcher.join()
    return seconds, (max(samples) - samples[0]) / 1e6, loaded_code


def _process_tree() -> list[psutil.Process]:
    # Until it starts its own program, a new child reports its parent's memory.
    own = psutil.Process()
    tree = [own]
    for child in own.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            tree += [child] if child.cmdline() != own.cmdline() else []
    return tree


def _resident(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


if __name__ == "__main__":
    serve(Measurer())
