"""Ways in which real columns break the model. A flaw that is not asked for draws nothing."""

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.simulate.latents import random_dag

#: In standard deviations of the latent.
_OUTLIER_SIZE = 3.0
#: In standard deviations of the column.
_SHARED_ERROR_SIZE = 0.8
_LEAK_SIZE = (0.1, 0.3)


def throw_off(blocks: list[Floats], share: float, rng: np.random.Generator) -> list[Floats]:
    """Return each channel's latents, with a `share` of rows off in all by one draw a row."""
    if not share:
        return blocks
    rows = len(blocks[0])
    off = (rng.permutation(rows) < round(share * rows)) * rng.normal(0.0, _OUTLIER_SIZE, rows)
    return [block + off[:, None] for block in blocks]


def shared_errors(
    rows: int, count: int, channels: int, rng: np.random.Generator
) -> list[list[Floats]]:
    """Draw `count` unit errors, each for another pair of channels, and list each channel's."""
    errors: list[list[Floats]] = [[] for _ in range(channels)]
    for pair in np.argwhere(random_dag(channels, count, rng)) if count else []:
        error = rng.standard_normal(rows)
        for channel in pair:
            errors[channel].append(error)
    return errors


def add_errors(values: Floats, errors: list[Floats], rng: np.random.Generator) -> Floats:
    """Add each error to one column of `values`, (n, p)."""
    if not errors:
        return values
    hit = np.eye(values.shape[1])[np.resize(rng.permutation(values.shape[1]), len(errors))]
    return np.asarray(values + _SHARED_ERROR_SIZE * values.std(0) * (np.transpose(errors) @ hit))


def leak(values: Floats, others: list[Floats], share: float, rng: np.random.Generator) -> Floats:
    """Let a `share` of the columns load on one of the `others`' latents too."""
    if not share:
        return values
    foreign, width = np.hstack(others), values.shape[1]
    loadings = rng.uniform(*_LEAK_SIZE, width) * rng.choice([-1.0, 1.0], width)
    loadings *= (rng.random(width) < share) * values.std(axis=0)
    return np.asarray(values + loadings * foreign[:, rng.integers(foreign.shape[1], size=width)])
