"""A channel's scale as JSON values and numeric arrays, so that saving needs no pickle."""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.format1 import FencesAndLogs, upgrade
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.treatments.counts import Counts
from mc2vae_plugin.data.treatments.indicators import Indicators
from mc2vae_plugin.data.treatments.redundancy import Rebuild
from mc2vae_plugin.data.treatments.scores import NormalScores
from mc2vae_plugin.data.treatments.tails import Tails
from mc2vae_plugin.data.treatments.terms import Terms
from mc2vae_plugin.reading.cells import Categories

#: Every field of these is an array.
_STEPS: dict[str, Any] = {
    "indicators": Indicators,
    "format1": FencesAndLogs,
    "tails": Tails,
    "scores": NormalScores,
    "counts": Counts,
    "rebuild": Rebuild,
    "terms": Terms,
}
_ARRAYS = ("centre", "spread", "kept", "usual")
_BY_COLUMN = ("treatments", "remarks")


def scale_state(scale: ChannelScale, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON values, and add the arrays to `arrays` under `prefix`."""
    arrays.update({prefix + name: getattr(scale, name) for name in _ARRAYS})
    steps = {name: step for name in _STEPS if (step := getattr(scale, name))}
    for name, step in steps.items():
        arrays.update({f"{prefix}{name}.{f.name}": getattr(step, f.name) for f in fields(step)})
    columns = scale.columns
    return {
        "channel": columns.channel,
        "labels": [_plain(label) for label in columns.labels],
        "named": columns.named,
        "image_shape": list(columns.image_shape or ()),
        "categories": [[j, list(c.levels), c.ordered] for j, c in columns.categories.items()],
        "missing": columns.missing,
        "steps": list(steps),
        **{name: [list(pair) for pair in getattr(scale, name).items()] for name in _BY_COLUMN},
    }


def scale_from_state(
    state: Mapping[str, Any], prefix: str, arrays: Mapping[str, Any]
) -> ChannelScale:
    """Invert `scale_state`."""
    columns = Columns(
        # Format 1 keeps the covariates under this name, which no channel can have.
        None if state["channel"] == "(covariates)" else state["channel"],
        [tuple(label) if isinstance(label, list) else label for label in state["labels"]],
        state["named"],
        tuple(state["image_shape"]) or None,
        {j: Categories(tuple(levels), ordered) for j, levels, ordered in state["categories"]},
        state["missing"],
    )
    own = {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}
    parts = upgrade(own) if "fences" in state["steps"] else {}
    for name, kind in _STEPS.items():
        if name in state["steps"]:
            parts[name] = kind(*(own[f"{name}.{f.name}"] for f in fields(kind)))
    parts |= {name: own[name] for name in _ARRAYS if name not in parts}
    parts |= {name: dict(state[name]) for name in _BY_COLUMN}
    return ChannelScale(columns=columns, **parts)


def _plain(label: Hashable) -> Any:
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    value = label.item() if isinstance(label, np.generic) else label
    finite = isinstance(value, float) and np.isfinite(value)
    return value if finite or isinstance(value, str | int) else str(value)
