"""Latents that act on one another from visit to visit: a random-intercept cross-lagged model."""

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.simulate.design import Design
from mc2vae_plugin.simulate.latents import standardise
from mc2vae_plugin.simulate.rows import Rows

_PERSISTENCE = (0.2, 0.5)
_LAGGED_SIZE = (0.25, 0.35)
#: The standard deviation of a latent's change a visit, in those of its noise.
_DRIFT = 0.2
#: A system that forgets its past more slowly than this is damped, so that it cannot explode.
_MOST_MEMORY = 0.8
#: Unseen visits before the first, after which 0.8 ** 20, or 1%, of the start is left.
_BURN_IN = 20


def run_panel(
    weights: Floats, inputs: Floats, rows: Rows, design: Design, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return unit latents, (n, D), and their same-visit and lagged weights, both (D, D).

    A latent is trait + drift * visit + w, where w_t = w_t weights + w_(t-1) lagged + inputs_t.
    """
    size = len(weights)
    spread = np.linalg.inv(np.eye(size) - weights)
    lagged = _random_lagged(size, design.lagged_edges, rng)
    lagged *= min(1.0, _MOST_MEMORY / np.abs(np.linalg.eigvals(lagged @ spread)).max())

    state, latents = np.zeros((design.subjects, size)), np.empty_like(inputs)
    for _ in range(_BURN_IN):
        state = (state @ lagged + rng.permutation(inputs)[: design.subjects]) @ spread
    for visit in range(design.visits):
        now = rows.visit == visit
        seen = rows.subject[now]
        latents[now] = state[seen] = (state[seen] @ lagged + inputs[now]) @ spread

    mixing = np.eye(size) + rng.normal(0.0, 1 / np.sqrt(size), (size, size))
    traits = design.trait_size * standardise(rng.standard_normal((design.subjects, size)) @ mixing)
    latents += traits[rows.subject] + np.outer(rows.visit, rng.normal(0.0, _DRIFT, size))
    rescale = latents.std(axis=0)[:, None] / latents.std(axis=0)
    return standardise(latents), weights * rescale, lagged * rescale


def _random_lagged(size: int, count: int, rng: np.random.Generator) -> Floats:
    """Return persistence on the diagonal and `count` effects beside it, the first two a loop."""
    pairs = rng.permutation(np.argwhere(~np.eye(size, dtype=bool))).tolist()
    back = pairs.pop(pairs.index(pairs[0][::-1]))
    causes, effects = np.transpose([back, *pairs][:count])
    lagged = np.diag(rng.uniform(*_PERSISTENCE, size))
    lagged[causes, effects] = rng.uniform(*_LAGGED_SIZE, count) * rng.choice([-1.0, 1.0], count)
    return lagged
