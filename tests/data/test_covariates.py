"""Covariates take the form that their effects call for, and no other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.data.term_selection import ForwardSelection

N = 2000


@pytest.fixture
def known(rng):
    return pd.DataFrame(
        {
            "age": rng.normal(120, 20, N).round() / 2,
            "sex": rng.choice(["f", "m"], N, p=[0.6, 0.4]),
            "income": rng.lognormal(10, 1, N),
            "dose": rng.choice([0, 1, 3, 9], N),
        }
    )


def adjusted(effect, known, rng, **options):
    """Return the study of two channels that share only `effect`, and the share of it left over."""
    effect = stats.zscore(np.asarray(effect, dtype=float))
    data = {name: (effect + rng.normal(size=N))[:, None] + rng.normal(size=(N, 4)) for name in "ab"}
    cohort, schema = read_study(data, covariates=known, **options)
    c = cohort.sample.covariates
    loaded = Schema.from_state(*schema.state())
    assert_allclose(loaded.prepare(data, known).cohort.sample.covariates, c, atol=1e-8)
    assert loaded.prepare(data).cohort.sample.covariates.shape == c.shape
    seen = ~np.isnan(c).any(axis=1)
    design = np.c_[np.ones(seen.sum()), c[seen]]
    return schema, np.var(effect[seen] - design @ np.linalg.lstsq(design, effect[seen])[0])


@pytest.mark.parametrize(
    ("effect", "terms"),
    [
        (lambda k: k.age + 9 * (k.sex == "m") + k.income / 4000 + k.dose, ()),
        (lambda k: (k.age - 55) ** 2, ("age^2",)),
        (lambda k: np.log(k.income), ("log(income)",)),
        (lambda k: k.age > 70, ("age>70.25",)),
        (lambda k: (k.age - 60) * (k.sex == "m"), ("age * sex=m",)),
        (lambda k: (np.log(k.income) - 10) * (k.sex == "m"), None),
        (lambda k: np.sin(k.age / 5), None),
    ],
)
def test_a_covariate_gets_the_terms_of_its_effect(effect, terms, known, rng):
    schema, left = adjusted(effect(known), known, rng)
    # A link between the channels would need a correlation of 0.06.
    assert left < 0.03
    assert schema.covariates[:4] == ("age", "sex=m", "income", "dose")
    assert terms is None or schema.covariates[4:] == terms


def test_gaps_and_a_slip_of_the_keyboard_do_not_spoil_the_adjustment(known, rng):
    effect = known.age + (known.age - 60) ** 2 / 10
    known.loc[:199, "age"] = np.nan
    known.loc[300, "age"] = 1e6
    assert adjusted(effect, known, rng)[1] < 0.05


def test_a_term_leaves_its_covariate_the_average_slope(known, rng):
    data = {"a": (known.age.to_numpy()[:, None] - 50) ** 2 + 100 * rng.normal(size=(N, 3))}
    c = read_study(data, covariates=known[["age"]], min_channels=1)[0].sample.covariates
    assert_allclose(c[:, :2].T @ c[:, :2] / N, np.eye(2), atol=1e-6)


def test_a_covariate_declared_continuous_stays_straight(known, rng):
    schema, _ = adjusted((known.age - 60) ** 2, known, rng, column_types={"age": "continuous"})
    assert len(schema.covariates) == 4


@pytest.mark.parametrize("sites", [5, 25, 500])
def test_numbered_sites_are_not_a_straight_line(sites, rng):
    site = np.arange(N) % sites
    known = pd.DataFrame({"where": np.r_[[-99] * 4, site[4:] + 1], "age": rng.integers(20, 80, N)})
    effect = rng.normal(size=sites)[site] + (known.age - 50) ** 2 / 300
    schema, left = adjusted(effect, known, rng)
    assert schema.table.treatment.tolist()[-2:] == ["categorical", "continuous"]
    assert "'-99' as missing in 4 cell" in schema.notes[0]
    assert left < 0.03


@pytest.mark.parametrize("shift", [0.3, 0.6, 0.9, 1.2])
def test_levels_differ_by_the_textbook_test_of_lack_of_fit(shift, rng):
    code = np.arange(120) % 4.0
    y = stats.zscore(rng.normal(size=120) + shift * (code == 1))
    within = sum(np.var(y[code == k]) * 30 for k in range(4))
    by_line = ((y - np.polyval(np.polyfit(code, y, 1), code)) ** 2).sum()
    chance = stats.f.sf((by_line - within) / 2 / (within / 116), 2, 116)
    z = stats.zscore(code)
    selection = ForwardSelection(z[:, None], y[:, None], np.arange(1))
    assert selection.levels_differ(z, np.unique(z)) == (chance < 0.01)
