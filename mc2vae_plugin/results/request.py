"""What the user asked for, in plain values that can be shown and saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from inspect import isroutine
from numbers import Integral
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import Knowledge


@dataclass(frozen=True)
class Request:
    """The settings of one `discover` call. `options` have passed through `describe`."""

    method: str
    seed: int
    options: dict[str, Any]
    knowledge: Knowledge
    version: str = field(default_factory=cache(lambda: metadata.version("mc2vae-plugin")))


def describe(value: Any) -> Any:
    """Return an option as JSON values. Code and data are reduced to their names."""
    if value is None or isinstance(value, str | bool | float):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [describe(item) for item in value]
    return value.__name__ if isroutine(value) else type(value).__name__


def whole_number(value: object, name: str, least: int = 0, most: int = 2**63 - 1) -> int:
    """Return `value` as an int, or say what the argument `name` accepts."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, but got {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} is {int(value):,}, past the limit of {most:,}. Lower it.")
    return int(value)
