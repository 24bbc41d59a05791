"""The way in: read a study, check it, and put it on the working scale."""

from typing import Any

import numpy as np

from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.schema import Schema, gather


def read_study(
    data: Any,
    channels: Any = None,
    *,
    covariates: Any = None,
    id: str | None = None,
    missing: Any = None,
    column_types: Any = None,
) -> tuple[Cohort, Schema]:
    """Return the checked cohort and what was learnt about its columns."""
    frames, known = gather(data, channels, covariates)
    arrays, infos = {}, []
    for name, frame in [*frames.items(), ("", known)]:
        x = frame.to_numpy(float)
        arrays[name] = np.array([np.nanmean(x, 0), np.nanstd(x, 0)])
        shape = data[name].shape if isinstance(data, dict) and name else ()
        image = shape[1:] if len(shape) > 2 else None
        if image:
            arrays[name][1] = arrays[name][1].mean()
        infos.append(ChannelInfo(name, tuple(map(str, frame.columns)), True, image))
    schema = Schema(tuple(infos[:-1]), infos[-1].columns, arrays)
    return schema.prepare(frames, known).cohort, schema
