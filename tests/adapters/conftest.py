import logging
import os
import random
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch

from mc2vae_plugin import discover
from mc2vae_plugin.graph import Graph

# No order of these names is the causal one, and the transpose of the graph is another class.
NAMES = ["tau", "genes", "memory", "sleep", "amyloid"]
EFFECTS = {
    ("genes", "amyloid"): 0.6,
    ("sleep", "amyloid"): -0.5,
    ("amyloid", "tau"): 0.7,
    ("tau", "memory"): -0.6,
}


@dataclass
class Study:
    data: dict[str, pd.DataFrame]
    latents: pd.DataFrame
    age: pd.DataFrame
    truth: Graph

    @property
    def table(self):
        return pd.concat(self.data.values(), axis=1)


def draw_study(n=2000, noise=1.0, age_effect=0.0, skewed=False, seed=0):
    """Latents at unit variance given age, each seen through five columns with positive loadings."""
    rng = np.random.default_rng(seed)
    index = pd.Index([f"s{i}" for i in range(n)])
    weights = pd.DataFrame(0.0, NAMES, NAMES)
    for edge, effect in EFFECTS.items():
        weights.loc[edge] = effect
    shape = (n, len(NAMES))
    sources = rng.uniform(-(3**0.5), 3**0.5, shape) if skewed else rng.standard_normal(shape)
    sources *= np.sqrt(1 - (weights**2).sum().to_numpy())
    age = rng.standard_normal((n, 1))
    values = sources @ np.linalg.inv(np.eye(len(NAMES)) - weights) + age_effect * age
    data = {
        name: pd.DataFrame(
            np.outer(latent, rng.uniform(0.7, 1.3, 5)) + noise * rng.standard_normal((n, 5)),
            index,
            [f"{name}_{k}" for k in range(5)],
        )
        for name, latent in zip(NAMES, values.T, strict=True)
    }
    latents = pd.DataFrame(values, index, NAMES)
    return Study(data, latents, pd.DataFrame(age, index, ["age"]), Graph(NAMES, weights))


@pytest.fixture(scope="session")
def draw():
    return draw_study


@pytest.fixture(scope="session")
def noisy():
    return draw_study(n=4000)


@pytest.fixture(scope="session")
def noisy_result(noisy):
    return discover(noisy.data)


@pytest.fixture(scope="session")
def clean():
    return draw_study(n=1000, noise=0.1, skewed=True)


@pytest.fixture(scope="session")
def process_state():
    def snapshot():
        return {
            "dtype": torch.get_default_dtype(),
            "root logger": (logging.root.level, list(logging.root.handlers)),
            "warnings": (list(warnings.filters), warnings.formatwarning),
            "random": random.getstate(),
            "numpy": repr(np.random.get_bit_generator().state["state"]["pos"]),
            "torch": torch.get_rng_state().tolist(),
            "environment": dict(os.environ),
        }

    return snapshot
