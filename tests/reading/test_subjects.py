"""Rows that carry ids are joined on them, and one subject is never counted twice."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError

GLOBS = {"mri": "mri_*", "pet": "pet_*"}
NUMBERS = 5000 + 3 * np.arange(60)
WORDS = [f"S{k}" for k in range(60)]


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def save(folder, **frames):
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in frames]


def assert_joined(data, parts, **options):
    cohort, schema = read_study(data, **options)
    assert [len(channel.columns) for channel in cohort.channels] == [3, 3]
    assert_allclose(schema.prepare(data).original("pet"), parts["pet"])


@pytest.mark.parametrize(
    ("ids", "left", "right"), [(NUMBERS, "key", "key"), (WORDS, "who", "label"), (WORDS, "id", "x")]
)
def test_ids_are_found_by_their_values(ids, left, right, parts, tmp_path):
    mri, pet = parts["mri"].assign(**{left: ids}), parts["pet"].assign(**{right: ids})
    assert_joined(save(tmp_path, mri=mri, pet=shuffled(pet)), parts)


@pytest.mark.parametrize(("left", "right"), [("participant_no", "nr"), ("nummer", "dossier")])
def test_numbers_under_two_names_need_declaring_if_their_order_differs(
    left, right, parts, tmp_path
):
    mri, pet = parts["mri"].assign(**{left: NUMBERS}), parts["pet"].assign(**{right: NUMBERS})
    assert_joined(save(tmp_path, mri=mri, pet=pet), parts)
    files = save(tmp_path, mri=mri, pet=shuffled(pet))
    with pytest.raises(InputError, match=rf"may not agree.*id=\['({left}|{right})', "):
        read_study(files)
    assert_joined(files, parts, id=[left, right])


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        ({"key": [5003, *NUMBERS[1:]]}, {"key": NUMBERS}, "repeated ids: '5003'"),
        ({"key": NUMBERS + 0.1}, {"key": NUMBERS + 0.1}, "different order"),
        ({"x": WORDS}, {"y": [f"T{k}" for k in range(60)]}, "never observed together"),
        ({"x": range(100, 160)}, {"y": range(900, 960)}, "may not agree"),
    ],
)
def test_faulty_ids_never_fall_back_on_position(left, right, message, parts, tmp_path):
    mri, pet = parts["mri"].assign(**left), shuffled(parts["pet"].assign(**right))
    with pytest.raises(InputError, match=message):
        read_study(save(tmp_path, mri=mri, pet=pet))


def test_a_mapping_of_covariates_has_no_index_to_match(table, zscore):
    data = table.set_axis(pd.Index(range(1, 61), name="subject"))
    cohort, _ = read_study(data, GLOBS, covariates={"years": table.age.to_numpy()})
    assert_allclose(zscore(cohort.sample.covariates[:, 0]), zscore(table.age))


def test_a_column_of_ids_joins_an_index(parts):
    pet = shuffled(parts["pet"].assign(who=WORDS)).reset_index(drop=True)
    assert_joined({"mri": parts["mri"].set_axis(WORDS), "pet": pet}, parts)


def test_saved_row_numbers_from_r_and_pandas_are_no_ids(parts, tmp_path):
    parts["mri"].to_csv(tmp_path / "mri.csv")
    parts["pet"].set_axis(range(1, 61)).to_csv(tmp_path / "pet.csv")
    assert_joined(sorted(tmp_path.iterdir()), parts)


@pytest.mark.parametrize("index", [pd.RangeIndex(1001, 1061, name="subject"), pd.RangeIndex(60)])
def test_a_range_in_pandas_metadata_labels_the_rows(index, parts, tmp_path):
    frames = {"mri": parts["mri"].set_axis(index), "pet": shuffled(parts["pet"].set_axis(index))}
    for name, frame in frames.items():
        frame.to_parquet(tmp_path / f"{name}.parquet")
    assert_joined(sorted(tmp_path.iterdir()), parts)
    assert_joined({name: pa.table(frame) for name, frame in frames.items()}, parts)


def test_ids_are_not_matched_to_bare_row_numbers(parts):
    mri = parts["mri"].set_axis(pd.Index(range(1, 61), name="subject"))
    with pytest.raises(InputError, match="'pet' only by row numbers"):
        read_study({**parts, "mri": mri})
    with pytest.raises(InputError, match="'pet' has no id column"):
        read_study({"mri": mri, "pet": parts["pet"][5:]}, id="subject")


def test_a_shared_column_in_another_order_stops_a_join_by_position(parts, tmp_path):
    who = np.repeat([f"family {k}" for k in range(20)], 3)
    files = save(tmp_path, mri=parts["mri"].assign(k=who), pet=shuffled(parts["pet"].assign(k=who)))
    with pytest.raises(InputError, match="'k' is in a different order"):
        read_study(files)


TWICE = np.arange(30).repeat(2)
REPEATS = {
    "named": lambda t: t.assign(record_id=TWICE),
    "numbered": lambda t: t.assign(**{"Patient No": TWICE}),
    "beside distinct ids": lambda t: t.assign(sample_id=range(60), subject=TWICE),
    "ten mice": lambda t: t.assign(sample_id=range(60), Mouse=TWICE // 3),
    "any id": lambda t: t.assign(MouseID=TWICE),
    "leading codes": lambda t: t.set_axis([f"M{k}" for k in TWICE]).reset_index(names="who"),
    "index": lambda t: t.set_axis(TWICE),
    "level": lambda t: t.assign(id=TWICE, visit=[1, 2] * 30).set_index(["id", "visit"]),
}


@pytest.mark.parametrize("form", REPEATS)
def test_an_id_that_repeats_is_refused_but_not_in_new_data(form, table):
    with pytest.raises(InputError, match=r"repeated ids.*time=.*groups="):
        read_study(REPEATS[form](table), GLOBS)
    assert len(read_study(table, GLOBS)[1].prepare(REPEATS[form](table)).cohort) == 60


def test_sites_diagnoses_and_declared_columns_may_repeat(table):
    data = table.assign(site_id=TWICE, patient=TWICE % 2, animal=TWICE % 3, rater_id=TWICE)
    assert len(read_study(data, GLOBS, covariates=["rater_id"])[0]) == 60
    for frame in (table.assign(id=TWICE), table.assign(id=TWICE).set_index("id")):
        cohort, _ = read_study(frame, GLOBS, id="id", groups="id")
        assert cohort.design.group.tolist() == TWICE.tolist()
        assert cohort.index.tolist() == list(range(60))


def test_an_index_of_groups_that_never_repeat_still_joins(parts):
    mri, pet = (part.set_axis(pd.Index(WORDS, name="family")) for part in parts.values())
    assert_joined({"mri": mri, "pet": shuffled(pet)}, parts, groups="family")


def test_visits_join_on_id_and_time_and_a_baseline_table_is_spread(parts, tmp_path, zscore):
    keys = {"id": TWICE, "visit": ["V2", "V10"] * 30}
    pet = parts["pet"].assign(**keys).assign(id=[f"{k:03}" for k in TWICE])
    files = save(tmp_path, mri=parts["mri"].assign(**keys)[:-1], pet=shuffled(pet[1:]))
    people = shuffled(pd.DataFrame({"id": range(30), "age": 50.0 + np.arange(30)}))
    cohort, schema = read_study(files, covariates=people, id="id", time="visit")
    index = cohort.index
    assert index.tolist() == list(zip(map(str, TWICE), keys["visit"], strict=True))
    assert index.names == ["id", "visit"]
    assert index.get_level_values(1).dtype == pd.CategoricalDtype(["V2", "V10"], ordered=True)
    expected = parts["pet"][1:].reindex(range(60))
    assert_allclose(schema.prepare(files, people).original("pet"), expected)
    assert_allclose(cohort.sample.covariates[:, 0], zscore(TWICE))


def test_a_number_that_differs_between_all_subjects_names_no_groups(parts):
    """Whatever is lasting in a subject would make each age look like a site of its own."""
    visits = parts["mri"].assign(id=TWICE, visit=[1, 2] * 30, age=50 + TWICE)
    visits.iloc[:, :3] += 9 * parts["pet"].to_numpy()[TWICE] * [1, 10, 900]
    assert read_study(visits, covariates=["age"], id="id", time="visit")[0].covariates[0] == "age"


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0.5, 12], [0.5, 12]),
        (["2020-01-31", "2021-02-01"], pd.to_datetime(["2020-01-31", "2021-02-01"])),
        (pd.Categorical(["pre", "post"], ["pre", "post"], ordered=True), ["pre", "post"]),
    ],
)
def test_times_keep_their_type_and_order(times, expected, parts):
    long = parts["mri"].assign(id=TWICE, t=pd.Series(times).iloc[[1, 0] * 30].array)
    for frame in (long, long.set_index(["id", "t"]), long.set_index("id")):
        index = read_study(frame, id="id", time="t")[0].index
        assert index.get_level_values("t").unique().sort_values().tolist() == list(expected)
        assert index.get_level_values("id").tolist() == TWICE.tolist()


@pytest.mark.parametrize(
    ("times", "message"),
    [([1, 1], "one id and time: '0 at 1'"), (["pre", "post"], "order"), ([1, None], "is empty")],
)
def test_faulty_times_are_refused(times, message, parts):
    with pytest.raises(InputError, match=message):
        read_study(parts["mri"].assign(id=TWICE, t=times * 30), id="id", time="t")
