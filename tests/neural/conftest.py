import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import discover


def curved_chain(n, seed):
    """a -> b -> c. Half of each channel's columns are even functions of its latent."""
    rng = np.random.default_rng(seed)
    age = rng.standard_normal(n)
    a = 0.5 * age + 0.87 * rng.standard_normal(n)
    b = 0.85 * a + 0.53 * rng.standard_normal(n)
    c = 0.85 * b + 0.53 * rng.standard_normal(n)
    latents = pd.DataFrame({"a": a, "b": b, "c": c})
    data = {name: curved_columns(s.to_numpy()).add_prefix(name) for name, s in latents.items()}
    data = {name: x + 0.35 * rng.standard_normal(x.shape) for name, x in data.items()}
    return data, pd.DataFrame({"age": age}), latents


def curved_columns(s):
    shapes = [s, np.tanh(1.5 * s), np.maximum(s, 0), 0.7 * s**2, 1.5 * np.abs(s), np.cos(1.5 * s)]
    return pd.DataFrame(np.column_stack(shapes))


@pytest.fixture(scope="session")
def chain():
    return curved_chain(1000, 0)


@pytest.fixture(scope="session")
def new_chain():
    return curved_chain(3000, 1)


@pytest.fixture(scope="session")
def columns_of():
    return curved_columns


@pytest.fixture(scope="session")
def neural(chain):
    """A fit with a covariate, missing cells and missing channels."""
    data, covariates, _ = chain
    rng = np.random.default_rng(2)
    gappy = {name: x.mask(rng.random(x.shape) < 0.03) for name, x in data.items()}
    gappy["c"].iloc[:100] = np.nan
    order = {"tiers": [["a"], ["b"], ["c"]]}
    return discover(gappy, covariates=covariates, decoder="mlp", knowledge=order)
