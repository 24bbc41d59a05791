"""Numba's disk cache, keyed on all the source that a kernel is compiled from.

Numba notices edits only to a function's own file. It would keep code compiled against an older
callee, and fail on an index that names a class which has since moved.
"""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.extending import is_jitted


def keep_on_disk(dispatcher: Any) -> None:
    """Cache a jitted function. With no folder to write in, each process compiles it anew."""
    with suppress(RuntimeError):  # Numba's "no locator available"
        dispatcher._cache = _SourceKeyedCache(dispatcher.py_func)


class _SourceKeyedNames(CompileResultCacheImpl):  # type: ignore[misc]  # Numba has no types
    def __init__(self, function: Any) -> None:
        self._digest = _digest(function.__module__)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{self._digest}"


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _SourceKeyedNames

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Replace what older source left. A full disk costs only the cache."""
        name = self._impl.filename_base
        with suppress(OSError):
            for file in Path(self.cache_path).glob(f"{name.partition('-')[0]}-*.nb[ic]"):
                if f".{self._impl._digest}." not in file.name:
                    file.unlink()
            super().save_overload(signature, compiled)


@cache
def _digest(name: str) -> str:
    """Hash a module's source with the kernels, named tuples and numbers that it imports."""
    module = sys.modules[name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for key, value in list(vars(module).items()):
        if isinstance(value, int | float):
            digest.update(f"{key}={value}".encode())
        elif is_jitted(value) or (isinstance(value, type) and hasattr(value, "_fields")):
            home = value.__module__
            digest.update(home.encode() if home == name else f"{home}{_digest(home)}".encode())
    return digest.hexdigest()[:12]
