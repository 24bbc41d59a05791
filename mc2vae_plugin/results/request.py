"""What the user asked for, in plain values that can be shown and saved."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from inspect import isroutine
from numbers import Integral
from typing import Any

import numpy as np

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import Knowledge


@dataclass(frozen=True)
class Design:
    """The design that was declared, and its size. A number is 0 if there is no such thing."""

    #: The column behind each of groups, sample_weight, time and conditions; "" for bare values.
    columns: dict[str, str] = field(default_factory=dict)
    #: The channels of each condition that acts on any.
    targets: dict[str, list[str]] = field(default_factory=dict)
    groups: int = 0
    #: The subjects whose visits the rows are.
    subjects: int = 0
    #: The number of equally weighted subjects that is as informative (Kish 1965).
    effective_size: float = 0.0

    @classmethod
    def of(cls, declared: Collection[str], cohort: Cohort, schema: Schema) -> "Design":
        """Describe a study, given the names of the options that were `declared`."""
        rows, names = cohort.design, np.array(cohort.names)
        acts = () if rows.targets is None else zip(rows.conditions, rows.targets, strict=True)
        weights = rows.weight
        if weights is not None and rows.subject is not None:
            weights = np.bincount(rows.subject, weights) / np.bincount(rows.subject)
        return cls(
            {x: schema.design.names.get(x, "") for x in declared if x != "targets"},
            {level: names[chosen].tolist() for level, chosen in acts if chosen.any()},
            0 if rows.group is None else int(rows.group.max()) + 1,
            0 if rows.subject is None else int(rows.subject.max()) + 1,
            0.0 if weights is None else float(weights.sum() ** 2 / (weights @ weights)),
        )


@dataclass(frozen=True)
class Request:
    """The settings of one `discover` call. `options` have passed through `describe`."""

    method: str
    seed: int
    options: dict[str, Any]
    knowledge: Knowledge
    design: Design = field(default_factory=Design)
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
