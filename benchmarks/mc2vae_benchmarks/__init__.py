"""Compare methods on data with a known graph: scenarios -> grid -> reporting."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mc2vae_benchmarks.benchmark import run

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    # Imported on use, so that `mc2vae-bench --help` starts at once.
    if name == "run":
        return import_module("mc2vae_benchmarks.benchmark").run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
