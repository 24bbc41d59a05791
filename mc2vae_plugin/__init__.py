"""Find the causal graph between the channels of multi-channel data.

Names are imported on first use, so that importing the package does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mc2vae_plugin import metrics, simulate
    from mc2vae_plugin.discovery import discover
    from mc2vae_plugin.errors import FitError, InputError, NotIdentifiedError
    from mc2vae_plugin.graph import Graph
    from mc2vae_plugin.graph.knowledge import Knowledge
    from mc2vae_plugin.registry import available_methods
    from mc2vae_plugin.result import Result, load
    from mc2vae_plugin.results.interventions import Mechanism, Mixture, Rescale, Shift

__all__ = [
    "FitError",
    "Graph",
    "InputError",
    "Knowledge",
    "Mechanism",
    "Mixture",
    "NotIdentifiedError",
    "Rescale",
    "Result",
    "Shift",
    "available_methods",
    "discover",
    "load",
    "metrics",
    "simulate",
]

_SUBMODULES = ("metrics", "simulate")
_HOMES = {
    "discovery": ("discover",),
    "errors": ("FitError", "InputError", "NotIdentifiedError"),
    "graph": ("Graph",),
    "graph.knowledge": ("Knowledge",),
    "registry": ("available_methods",),
    "results.interventions": ("Mechanism", "Mixture", "Rescale", "Shift"),
    "result": ("Result", "load"),
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("mc2vae-plugin")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
