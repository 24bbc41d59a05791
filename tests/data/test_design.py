"""Groups, weights, visits and conditions follow their rows, and never become channels."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mc2vae_plugin.data import assembly
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError

OPTIONS = {"groups": "family", "sample_weight": "w", "conditions": "study_id"}
FAMILY, WEIGHT, SITE = np.arange(60) // 2, np.linspace(1, 3, 60), np.arange(60) % 3


@pytest.fixture
def design():
    sites = np.array(["a", "b ", "c"])[SITE]
    return pd.DataFrame({"family": 100 + FAMILY, "w": WEIGHT, "study_id": sites})


@pytest.fixture
def whole(parts, design):
    return pd.concat([*parts.values(), design], axis=1)


def assert_design(design, rows=slice(None)):
    assert_array_equal(design.group, FAMILY[rows])
    assert_allclose(design.weight, WEIGHT[rows] / 2)
    assert_array_equal(design.condition, SITE[rows])
    assert design.conditions == ("a", "b", "c")


def labelled(frame):
    return frame.rename(index="s{}".format)


@pytest.mark.parametrize("form", ["columns", "arrays", "series", "covariates", "table", "file"])
def test_a_design_is_read_from_wherever_it_is(form, whole, parts, design, tmp_path):
    shuffled = labelled(design).sample(frac=1, random_state=0)
    apart = {name: labelled(part) for name, part in parts.items()}
    whole.to_csv(tmp_path / "study.csv", sep=";", decimal=",", index=False)
    data, options = {
        "columns": (whole, {"channels": "prefix", **OPTIONS}),
        "arrays": (parts, {option: design[x].to_numpy() for option, x in OPTIONS.items()}),
        "series": (apart, {option: shuffled[x] for option, x in OPTIONS.items()}),
        "covariates": (apart, {"covariates": shuffled, **OPTIONS}),
        "table": (apart | {"design": shuffled}, OPTIONS),
        "file": (tmp_path / "study.csv", {"channels": "prefix", **OPTIONS}),
    }[form]
    cohort, schema = read_study(data, **options)
    assert cohort.names == ("mri", "pet")
    assert len(cohort.covariates) == 2
    assert_design(cohort.design)
    assert_design(cohort.sample.design)
    state, arrays = schema.state()
    loaded = Schema.from_state(json.loads(json.dumps(state)), arrays)
    again = loaded.prepare(data, options.get("covariates")).cohort
    if form not in ("arrays", "series"):
        assert_allclose(again.sample.channels["pet"], cohort.sample.channels["pet"], atol=1e-9)
        assert_allclose(again.sample.covariates, cohort.sample.covariates, atol=1e-9)
        assert_design(again.design)


def test_a_series_of_the_table_stands_for_its_column(whole):
    frame = whole.assign(id=np.arange(60)).sample(frac=1, random_state=0)
    options = {option: frame[x] for option, x in OPTIONS.items()}
    cohort, _ = read_study(frame, "prefix", id="id", **options)
    assert cohort.names == ("mri", "pet")
    assert_design(cohort.design, frame.index)


def test_new_data_is_numbered_by_the_fitted_conditions(whole):
    schema = read_study(whole, "prefix", **OPTIONS)[1]
    assert schema.prepare(whole[2:3]).cohort.design.condition.tolist() == [2]
    assert schema.prepare(whole.drop(columns="study_id")).cohort.design.condition is None
    with pytest.raises(InputError, match=r"condition.* 'z'"):
        schema.prepare(whole.assign(study_id="z"))


def test_every_batch_of_a_large_study_has_its_own_rows_design(whole, monkeypatch):
    monkeypatch.setattr(assembly, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(assembly, "_BATCH_CELLS", 1)
    frame = pd.concat([whole] * 3, ignore_index=True).assign(mri_1=lambda t: t.w**2)
    options = OPTIONS | {"targets": {"a": "pet"}}  # which leave the spreads alone
    cohort, _ = read_study(frame, "prefix", column_types={"mri": "continuous"}, **options)
    batches = list(cohort.batches())
    assert [len(batch) for batch in (cohort.sample, *batches)] == [100, 64, 64, 52]
    for batch in (cohort.sample, *batches):
        assert np.corrcoef(batch.design.weight**2, batch.channels["mri"][:, 0])[0, 1] > 1 - 1e-9


@pytest.mark.parametrize("as_column", [True, False])
@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.Series([6, 0, 12]), [6, 0, 12]),
        (pd.Series(pd.to_datetime(["1970-02-01", "1970-01-01", "1971-01-01"])), [31, 0, 365]),
        (pd.Series(pd.Categorical([*"mbz"], [*"zmb"], ordered=True)), [1, 2, 0]),
    ],
)
def test_visits_have_a_subject_and_a_time(times, expected, as_column, parts):
    when = times[SITE].reset_index(drop=True)
    frame = pd.concat(parts.values(), axis=1).assign(patient=119 - np.arange(60) // 3)
    data, time = (frame.assign(visit=when), "visit") if as_column else (frame, when.array)
    cohort, _ = read_study(data, "prefix", id="patient", time=time)
    assert cohort.names == ("mri", "pet")
    assert_array_equal(cohort.design.subject, 19 - np.arange(60) // 3)
    assert_array_equal(cohort.design.group, cohort.design.subject)
    assert_allclose(cohort.design.time, np.array(expected)[SITE])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": WEIGHT - 2}, "negative"),
        ({"sample_weight": np.r_[np.nan, WEIGHT[1:]]}, "missing for 1 row"),
        ({"sample_weight": 0 * WEIGHT}, "0 in every row"),
        ({"sample_weight": "arm"}, "sample_weight="),
        ({"sample_weight": WEIGHT[1:]}, "59 entries"),
        ({"groups": np.ones(60)}, "groups= is '1' in every row"),
        ({"groups": "famly"}, "no column 'famly' for groups=. Did you mean 'family'"),
        ({"groups": np.ones((60, 2))}, "one column"),
        ({"conditions": ["x"] * 58 + ["y"] * 2}, "too few rows in 'y'"),
        ({"conditions": ["x"] * 59 + [" "]}, "missing for 1 row"),
        ({"targets": {"a": ["mri"]}}, "needs conditions="),
        ({"conditions": "arm", "targets": ["mri"]}, "must map conditions"),
        ({"conditions": "arm", "targets": {"d": ["mri"]}}, "Unknown condition 'd' in targets="),
        ({"conditions": "arm", "targets": {"a": "mir"}}, "Unknown channel 'mir' in targets="),
        ({"time": "w"}, "needs id="),
        ({"id": "family", "time": np.ones(60)}, "one id and time"),
        ({"sample_weight": "mri_1"}, "used twice, by the design"),
    ],
)
def test_a_bad_design_gets_one_clear_error(options, message, whole):
    with pytest.raises(InputError, match=message):
        read_study(
            whole.rename(columns={"study_id": "arm"}), {"mri": "mri_1", "pet": "pet_*"}, **options
        )


def test_tables_that_disagree_are_refused(parts):
    mri, pet = (labelled(part.assign(site=SITE)) for part in parts.values())
    with pytest.raises(InputError, match="'site' differs between"):
        read_study({"mri": mri, "pet": pet.assign(site=SITE[::-1])}, conditions="site")
    with pytest.raises(InputError, match="cannot be matched by position"):
        read_study({"mri": mri, "pet": pet[::-1].drop(columns="site")}, groups=FAMILY)
    cohort, _ = read_study({"mri": mri[:50], "pet": pet[10:]}, conditions="site")
    assert_array_equal(cohort.design.condition, SITE)


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(3, None)])
def test_a_series_follows_its_frame_s_rows_when_they_are_sorted_or_filtered(rows, whole):
    frame, weights = whole.drop(columns=[*OPTIONS.values()]).iloc[rows], whole["w"]
    found = read_study(frame, "prefix", sample_weight=weights)[0].design.weight
    assert found == pytest.approx(weights.iloc[rows] / weights.iloc[rows].mean())
