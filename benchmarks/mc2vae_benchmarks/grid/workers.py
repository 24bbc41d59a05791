"""Warm worker processes, shared by the tasks of one grid."""

import threading
import uuid
from functools import lru_cache
from typing import Any

from mc2vae_benchmarks.isolation.processes import Child

#: On a cluster nobody says that the grid has ended, so idle workers stop after this many seconds.
_IDLE_SECONDS = 5.0


class Workers:
    """Lends each task an idle process, or starts one, so that imports are paid once a core."""

    def __init__(self) -> None:
        self._grid = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._idle: list[tuple[Child, threading.Timer]] = []
        self._busy: set[Child] = set()
        self._closed = False

    def run(self, **request: Any) -> dict[str, Any]:
        """Return the reply of `trial.Trials` to this request."""
        with self._lock:
            if self._closed:
                raise RuntimeError("The grid has been stopped.")
            child = self._take_idle() or Child("mc2vae_benchmarks.grid.trial")
            self._busy.add(child)
        try:
            return child.ask(**request)
        finally:
            self._release(child)

    def close(self) -> None:
        """Stop every process, busy or not."""
        with self._lock:
            self._closed = True
            while child := self._take_idle():
                child.stop()
            for child in self._busy:
                child.kill()

    def _take_idle(self) -> Child | None:
        while self._idle:
            child, timer = self._idle.pop()
            timer.cancel()
            if child.alive:
                return child
            child.stop()
        return None

    def _release(self, child: Child) -> None:
        with self._lock:
            self._busy.remove(child)
            if not child.alive:
                child.stop()
                return
            timer = threading.Timer(_IDLE_SECONDS, self._retire, [child])
            timer.daemon = True
            self._idle.append((child, timer))
            timer.start()

    def _retire(self, child: Child) -> None:
        with self._lock:
            if child not in self._busy:
                self._idle = [entry for entry in self._idle if entry[0] is not child]
                child.stop()

    def __reduce__(self) -> tuple[Any, ...]:
        # Processes cannot travel. Tasks sent to one remote process share a pool made there.
        return _remote_workers, (self._grid,)


@lru_cache(maxsize=8)
def _remote_workers(grid: str) -> Workers:
    return Workers()
