"""A small simulator whose every quantity is known, so that answers can be worked out by hand."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import discover

LOADINGS = np.array([1.2, 1.0, -0.9, 0.8, 1.1, 0.7])
UNITS = np.array([10.0, 1.0, 0.1, 3.0, 2.0, 5.0])
OFFSET = 50.0
NOISE = 0.8


@dataclass
class Study:
    """Column j of a channel is `OFFSET + slopes[j] * latent + noise_sd[j] * noise`."""

    data: dict
    latents: dict
    slopes = LOADINGS * UNITS
    noise_sd = NOISE * UNITS

    def sign(self, result, *names):
        """The product of the signs that the fit happened to give these latents."""
        return np.prod([np.sign(result.latents[name] @ self.latents[name]) for name in names])


def _simulate(equations, n=2000, seed=0, hidden=()):
    """`equations` maps each name, causes first, to its parents' weights or to a function.

    Noise is Gaussian and brings each latent's variance up to 1.
    """
    rng, latents, data = np.random.default_rng(seed), {}, {}
    index = pd.Index([f"s{i:04}" for i in range(n)], name="subject")
    for name, causes in equations.items():
        if callable(causes):
            mean = causes(latents)
        else:
            mean = sum((weight * latents[cause] for cause, weight in causes.items()), np.zeros(n))
        latents[name] = mean + np.sqrt(1 - mean.var()) * rng.standard_normal(n)
        x = np.outer(latents[name], LOADINGS) + NOISE * rng.standard_normal((n, len(LOADINGS)))
        if name not in hidden:
            data[name] = pd.DataFrame(OFFSET + x * UNITS, index, [f"{name}{j}" for j in range(6)])
    return Study(data, latents)


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def funnel():
    """a -> c <- b and c -> d: the collider settles every arrow."""
    study = _simulate({"a": {}, "b": {}, "c": {"a": 0.6, "b": -0.5}, "d": {"c": 0.7}}, n=4000)
    return study, discover(study.data)


@pytest.fixture(scope="session")
def chain():
    """a -> b -> c, of which no arrow can be settled, beside an isolated channel."""
    study = _simulate({"a": {}, "b": {"a": 0.7}, "c": {"b": 0.6}, "alone": {}}, n=4000)
    return study, discover(study.data)


@pytest.fixture(scope="session")
def bowl():
    """a -> b is U-shaped, and b -> c is straight."""
    equations = {"a": {}, "b": lambda s: 1.4 * (np.abs(s["a"]) - 0.8), "c": {"b": 0.7}}
    study = _simulate(equations, n=4000)
    return study, discover(study.data)
