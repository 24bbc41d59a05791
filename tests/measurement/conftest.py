import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.row_design import RowDesign


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def chain(rng):
    """Draw unit latents, (n, count), of which neighbours correlate 0.6."""

    def draw(n, count=3, noise=rng.standard_normal):
        s = noise(size=(n, count))
        for k in range(1, count):
            s[:, k] = 0.6 * s[:, k - 1] + 0.8 * s[:, k]
        return s

    return draw


@pytest.fixture
def items(rng):
    """Measure each latent in a channel of columns with loadings 1 and noise 0.8."""

    def observe(s, width=5):
        blocks = s.T[:, :, None] + 0.8 * rng.standard_normal((*s.T.shape, width))
        return dict(zip("abcdefgh", blocks, strict=False))

    return observe


@pytest.fixture
def cohort():
    """Wrap standardised columns, so that no treatment of the data comes between."""

    def wrap(data, weight=None, discrete=(), covariates=None, group=None):
        data = {name: pd.DataFrame(x).astype(float) for name, x in data.items()}
        channels = {name: ((x - x.mean()) / x.std()).to_numpy() for name, x in data.items()}
        infos = tuple(
            ChannelInfo(name, tuple(f"{name}{j}" for j in x), discrete=name in discrete)
            for name, x in data.items()
        )
        c = np.empty((len(data[infos[0].name]), 0)) if covariates is None else covariates
        labels = tuple(map(str, range(c.shape[1])))
        return Cohort.from_batch(
            Batch(channels, c, RowDesign(group=group, weight=weight)), infos, labels
        )

    return wrap
