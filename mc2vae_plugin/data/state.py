"""A channel's scale as JSON values and numeric arrays, so that saving needs no pickle."""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.format1 import Fences, Logs, RowFence, upgrade
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.treatments.counts import Counts
from mc2vae_plugin.data.treatments.redundancy import Rebuild
from mc2vae_plugin.data.treatments.steps import Indicators, NormalScores, Standardise, Tails
from mc2vae_plugin.data.treatments.terms import Terms
from mc2vae_plugin.reading.cells import Categories

#: Each step by the name that it is saved under, in the order in which a scale takes them.
_STEPS: dict[str, Any] = {
    "indicators": Indicators,
    "rebuild": Rebuild,
    "fences": Fences,
    "logs": Logs,
    "scores": NormalScores,
    "counts": Counts,
    "standardise": Standardise,
    "row_fence": RowFence,
    "tails": Tails,
    "terms": Terms,
}


def scale_state(scale: ChannelScale, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON values, and add the arrays to `arrays` under `prefix`."""
    arrays[f"{prefix}usual"], columns = scale.usual, scale.columns
    for name, kind in _STEPS.items():
        if step := scale.step(kind):
            arrays |= {f"{prefix}{name}.{f.name}": getattr(step, f.name) for f in fields(kind)}
    return {
        "channel": columns.channel,
        "labels": [_plain(label) for label in columns.labels],
        "named": columns.named,
        "image_shape": list(columns.image_shape or ()),
        "categories": [[j, list(c.levels), c.ordered] for j, c in columns.categories.items()],
        "missing": columns.missing,
        "lasting": list(columns.lasting),
        "treatments": [list(pair) for pair in scale.treatments.items()],
        "remarks": [list(pair) for pair in scale.remarks.items()],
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
        lasting=state.get("lasting", ()),
    )
    own = {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}
    if "usual" not in own:
        own |= upgrade(own, columns.channel is not None)
    taken = {key.partition(".")[0] for key in own}
    steps = tuple(
        kind(*(own[f"{name}.{f.name}"] for f in fields(kind)))
        for name, kind in _STEPS.items()
        if name in taken
    )
    treatments, remarks = dict(state["treatments"]), dict(state["remarks"])
    return ChannelScale(columns, steps, own["usual"], treatments, remarks)


def _plain(label: Hashable) -> Any:
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    value = label.item() if isinstance(label, np.generic) else label
    finite = isinstance(value, float) and np.isfinite(value)
    return value if finite or isinstance(value, str | int) else str(value)
