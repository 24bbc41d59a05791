"""Worker processes that do not outlive the process that started them."""

import os
import threading
import time
from contextlib import suppress
from typing import Any

from joblib import Parallel


def worker_pool(n_jobs: int | None) -> Any:
    """Return a `joblib.Parallel` that yields its results in order, on the backend in force."""
    return Parallel(n_jobs, return_as="generator", initializer=_watch, initargs=(os.getpid(),))


def _watch(parent: int) -> None:
    """A killed parent cannot stop its workers, so each one watches for that itself."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
