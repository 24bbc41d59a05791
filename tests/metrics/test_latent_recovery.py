import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.metrics import latent_recovery


@pytest.fixture
def truth():
    values = np.random.default_rng(0).standard_normal((300, 3))
    return pd.DataFrame(values, columns=["mri", "mri.2", "pet"])


def test_one_latent_scores_its_absolute_correlation(truth):
    estimate = truth.assign(pet=5 - 3 * truth["pet"] + 2 * truth["mri"]).iloc[::-1]
    estimate.loc[:9, "mri.2"] = 0.0
    expected = abs(estimate["pet"].corr(truth["pet"]))
    assert latent_recovery(estimate, truth)["pet"] == pytest.approx(expected)


def test_a_rotated_block_is_recovered_and_a_dropped_latent_is_not(truth):
    a, b = truth["mri"], truth["mri.2"]
    rotated = truth.assign(**{"mri": a + b, "mri.2": (a - b).where(truth.index > 20)})
    assert latent_recovery(rotated, truth).to_numpy() == pytest.approx(1)
    assert latent_recovery(truth.drop(columns="mri.2"), truth)["mri.2"] < 0.2


def test_an_absent_channel_is_named(truth):
    with pytest.raises(InputError, match="'pet'"):
        latent_recovery(truth.drop(columns="pet"), truth)
