"""A study with two image channels and three tables."""

from typing import Any

import numpy as np

from mc2vae_benchmarks.scenarios.dataset import Dataset, Reference
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.simulate import Design, observe, simulate

_NAMES = ("disc", "bar", "assay", "scores", "survey")
_DESIGN = Design(subjects=1500, channels=5, edges=5, columns=(5, 12), reliability=(0.8, 0.9))
_SIZE = 16
_PIXEL_NOISE = 0.15


def mixed_study(seed: int) -> Dataset:
    """Draw a random graph of five edges.

    One latent sets the radius of a disc, whose place varies on its own. Another turns a bar, whose
    brightness varies on its own.
    """
    truth, rng = simulate(_DESIGN, seed), np.random.default_rng([seed, 1])
    latents = dict(zip(_NAMES, truth.latents.to_numpy().T, strict=True))
    tables = observe({name: latents[name][:, None] for name in _NAMES[2:]}, _DESIGN, rng)
    data: dict[str, Any] = {"disc": discs(latents["disc"], rng), "bar": bars(latents["bar"], rng)}
    dag = Graph(_NAMES, truth.dag.adjacency)
    named = truth.latents.set_axis(_NAMES, axis=1)
    return Dataset({"data": data | tables}, Reference.of_graph(dag, as_cpdag=True, latents=named))


def discs(latent: Floats, rng: np.random.Generator) -> Floats:
    """Return (n, 16, 16) discs that grow with `latent`."""
    x, y = _grid()
    across, down = rng.normal(0, 1.0, (2, len(latent), 1, 1))
    return _photograph(np.hypot(x - across, y - down) - 4 - 0.7 * latent[:, None, None], 1.0, rng)


def bars(latent: Floats, rng: np.random.Generator) -> Floats:
    """Return (n, 16, 16) bars that turn with `latent`."""
    (x, y), angle = _grid(), 0.35 * latent[:, None, None]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    outside = np.maximum(np.abs(along) - 6.5, np.abs(across) - 1.5)
    return _photograph(outside, rng.uniform(0.4, 1.2, (len(latent), 1, 1)), rng)


def _grid() -> tuple[Floats, Floats]:
    steps = np.arange(_SIZE) - (_SIZE - 1) / 2
    return steps[None, None, :], steps[None, :, None]


def _photograph(outside: Floats, brightness: Floats | float, rng: np.random.Generator) -> Floats:
    """Draw a shape, given as each pixel's distance outside it, with a soft edge and noise."""
    shape = brightness / (1 + np.exp(2 * outside))
    return np.asarray(shape + rng.normal(0, _PIXEL_NOISE, shape.shape))
