"""Only the latent itself may give its scores a shape."""

import numpy as np
import pytest

from mc2vae_plugin.measurement.measure import measure

N = 4000


def skewed_latent(rng, s, data):
    data["b"] += rng.exponential(size=(N, 1))


def absent_by_chance(rng, s, data):
    data["b"][rng.random(N) < 0.3] = np.nan


def absent_if_high(rng, s, data):
    data["b"][s[:, 0] > 0.5] = np.nan


def one_column_left(rng, s, data):
    data["b"][:, 0] += 2 * rng.standard_normal(N)
    data["b"][: N // 10, 1:] = np.nan


def flat_noise(rng, s, data):
    data["b"] = s[:, [1]] + rng.choice([-3, 3], (N, 3))


def bent_column(rng, s, data):
    data["b"][:, 0] += s[:, 1] ** 2


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (skewed_latent, True),
        (absent_by_chance, True),
        (absent_if_high, False),
        (one_column_left, False),
        (flat_noise, False),
        (bent_column, False),
    ],
)
def test_a_shape_from_the_measurement_is_not_kept(rng, chain, items, cohort, change, kept):
    s = chain(N)
    data = items(s)
    change(rng, s, data)
    assert measure(cohort(data)).evidence.keeps_shape.tolist() == [True, kept, True]
