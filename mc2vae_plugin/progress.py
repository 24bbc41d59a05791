"""Signs of life during long work: a bar on a terminal, or now and then a line for a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

#: Seconds before the first line. Each wait is twice the last, up to the longest.
FIRST_WAIT, LONGEST_WAIT = 15.0, 240.0

#: Under `heartbeat`, how far each running `track` has come, outermost first.
_running: ContextVar[dict[object, str]] = ContextVar("running")


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `steps`, with a bar on stderr if it is a terminal and the work outlasts a second."""
    from tqdm import tqdm

    total = len(steps) if total is None and isinstance(steps, Sized) else total
    running, key = _running.get({}), object()
    bar = tqdm(steps, desc=description, total=total, delay=1.0, disable=None, leave=False)
    try:
        running[key] = description
        for done, step in enumerate(bar):
            running[key] = f"{description}, {done:,}{f' of {total:,}' if total else ''} done"
            yield step
    finally:
        del running[key]


@contextmanager
def heartbeat(say: Callable[[str], object]) -> Iterator[None]:
    """While the block runs, `say` now and then how it is going, unless a bar shows that."""
    running: dict[object, str] = {}
    finished, started = threading.Event(), time.monotonic()

    def beat() -> None:
        wait = FIRST_WAIT
        while not finished.wait(wait):
            steps = "".join(f" {step}." for step in list(running.values()))
            if not (steps and sys.stderr.isatty()):
                say(f"Still working after {time.monotonic() - started:.0f} s.{steps}")
            wait = min(2 * wait, LONGEST_WAIT)

    token, thread = _running.set(running), threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        _running.reset(token)
