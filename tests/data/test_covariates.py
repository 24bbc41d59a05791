"""Covariates take the form that their effects call for, and no other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mc2vae_plugin.data.row_design import RowDesign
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
    selection = ForwardSelection(
        z[:, None], y[:, None], np.arange(1), RowDesign(), {}, np.arange(0)
    )
    assert selection.levels_differ(0) == (chance < 0.01)


def visits(rng, subjects, each):
    """Return a table whose two channels last from visit to visit, and whose covariates do too."""
    lasting = np.c_[rng.normal(size=(subjects, 2)).repeat(3, axis=1), rng.uniform(20, 80, subjects)]
    table = pd.DataFrame(lasting.repeat(each, axis=0), columns=[*"abcdef", "age"])
    table[[*"abcdef"]] += rng.normal(0, 0.5, (len(table), 6))
    return table.assign(
        id=np.arange(subjects).repeat(each),
        day=np.tile(np.arange(each), subjects),
        height=rng.integers(150, 190, subjects).repeat(each),
    )


CHANNELS = {"x": [*"abc"], "y": [*"def"]}


@pytest.mark.parametrize("design", [{"groups": "id"}, {"id": "id", "time": "day"}])
def test_a_subjects_visits_are_not_more_evidence_for_terms(design, rng):
    table = visits(rng, 300, 8)
    cohort, _ = read_study(table, CHANNELS, covariates=["age", "height"], **design)
    assert cohort.covariates == ("age", "height")
    table[[*"abc"]] += ((table[["age"]].to_numpy() - 50) / 15) ** 2
    cohort, _ = read_study(table, CHANNELS, covariates=["age", "height"], **design)
    assert cohort.covariates == ("age", "height", "age^2")


def test_a_few_large_groups_still_show_a_curve_within_them_and_their_own_levels(rng):
    table = visits(rng, 8, 200).assign(age=rng.normal(size=1600), clinic=lambda t: t.id + 1)
    table[[*"abc"]] += 0.3 * table[["age"]].to_numpy() ** 2
    assert "age^2" in read_study(table, CHANNELS, covariates=["age"], groups="id")[0].covariates
    cohort, _ = read_study(table, CHANNELS, covariates=["clinic"], groups="id")
    assert len(cohort.covariates) == 7


def test_terms_follow_the_weighted_population(rng):
    table = visits(rng, N, 1).assign(w=rng.lognormal(0, 1.2, N) * (np.arange(N) % 2))
    table.loc[table.w == 0, [*"abc"]] += ((table.loc[table.w == 0, ["age"]].values - 50) / 20) ** 2
    options = {"covariates": ["age", "height"], "sample_weight": "w"}
    assert read_study(table, CHANNELS, **options)[0].covariates == ("age", "height")
    table["w"] = 1.0 * (table.w == 0)
    assert read_study(table, CHANNELS, **options)[0].covariates == ("age", "height", "age^2")


def test_uneven_weights_seldom_make_terms_or_categories():
    widths = []
    for rng in map(np.random.default_rng, range(30)):
        table = visits(rng, 600, 1).assign(w=rng.lognormal(0, 1, 600))
        cohort, _ = read_study(table, CHANNELS, covariates=["age", "height"], sample_weight="w")
        widths.append(len(cohort.covariates))
    assert widths.count(2) >= 27
