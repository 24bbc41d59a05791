"""How far estimated latents lie from the truth."""

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError


def latent_recovery(estimate: pd.DataFrame, truth: pd.DataFrame) -> "pd.Series[float]":
    """Return each true latent's correlation with its best linear match in the same channel.

    Sign, scale and rotation within a channel (`name`, `name.2`, ...) cannot be identified, and
    do not count. Subjects match by index, and those with gaps are left out.
    """
    ours, theirs = _channel_of(estimate), _channel_of(truth)
    if absent := sorted(set(theirs) - set(ours)):
        raise InputError(f"The estimate has no latent for {absent}; it has {list(estimate)}.")
    estimate, truth = estimate.align(truth, join="inner", axis=0)
    if len(truth) < 3:
        raise InputError("The two tables of latents share under three subjects: index them alike.")
    recovery = []
    for (_, latent), channel in zip(truth.items(), theirs, strict=True):
        block = estimate.loc[:, [owner == channel for owner in ours]]
        values = np.column_stack([latent, block]).astype(float)
        values = values[np.isfinite(values).all(axis=1)]
        values -= values.mean(axis=0)
        target, predictors = values[:, 0], values[:, 1:]
        fitted = predictors @ np.linalg.lstsq(predictors, target)[0]
        recovery.append(np.linalg.norm(fitted) / np.linalg.norm(target))
    return pd.Series(recovery, index=truth.columns, dtype=float)


def _channel_of(latents: pd.DataFrame) -> list[str]:
    names = [str(name) for name in latents.columns]
    parts = [name.rpartition(".") for name in names]
    return [
        stem if number.isdigit() and stem in names else name
        for name, (stem, _, number) in zip(names, parts, strict=True)
    ]
