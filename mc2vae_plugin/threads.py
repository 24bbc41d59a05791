"""Keep NumPy's and SciPy's threads from fighting torch's for the cores.

Each library's idle threads spin for a while, so work that alternates between them runs two to
three times slower than on one thread. torch has the large products, so it keeps the cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


class _SharedLimit:
    """The limit is process-wide, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._undo.enter_context(_blas().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._undo.close()


@cache  # finding the libraries takes as long as a small fit
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _SharedLimit().hold
