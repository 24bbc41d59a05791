"""Baselines, and bridges to other toolkits. Each toolkit is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mc2vae_adapters.causal_learn import from_causal_learn, to_causal_learn
    from mc2vae_adapters.dowhy import to_dowhy
    from mc2vae_adapters.independence import register_channel_test
    from mc2vae_adapters.sklearn import MC2VAE
    from mc2vae_plugin.presentation.export import to_dagitty, to_dot, to_graphml

__all__ = [
    "MC2VAE",
    "from_causal_learn",
    "register_channel_test",
    "to_causal_learn",
    "to_dagitty",
    "to_dot",
    "to_dowhy",
    "to_graphml",
]

_HOMES = {
    "MC2VAE": "mc2vae_adapters.sklearn",
    "from_causal_learn": "mc2vae_adapters.causal_learn",
    "register_channel_test": "mc2vae_adapters.independence",
    "to_causal_learn": "mc2vae_adapters.causal_learn",
    "to_dagitty": "mc2vae_plugin.presentation.export",
    "to_dot": "mc2vae_plugin.presentation.export",
    "to_dowhy": "mc2vae_adapters.dowhy",
    "to_graphml": "mc2vae_plugin.presentation.export",
}


def __getattr__(name: str) -> Any:
    if name == "cdt":
        return importlib.import_module("mc2vae_adapters.cdt")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
