"""New data, the way back to the user's units, and saving."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError


@pytest.fixture
def mixed(rng):
    x = rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 8))
    clinic = pd.DataFrame(
        {
            "plain": x[:, 0],
            "assay": np.exp(x[:, 1]),
            "item": np.where(np.arange(300) < 4, -99, np.clip(x[:, 2].round(), -2, 2)),
            "score": np.minimum(x[:, 3], 0.5),
            "flag": (x[:, 4] > 0) * 1.0,
            "stage": pd.cut(x[:, 5], [-9, -1, 1, 9], labels=["mild", "moderate", "severe"]),
            "city": rng.choice(["Lyon", "Oslo", "Rome"], 300),
            "copy": 3 - x[:, 0],
            "total": x[:, 0] + np.exp(x[:, 1]),
            "one": 1.0,
        }
    ).rename(index="s{}".format)
    counts = rng.poisson(np.outer(rng.lognormal(0, 0.5, 300), rng.lognormal(1, 1, 50)))
    return {"clinic": clinic, "rna": pd.DataFrame(counts, index=clinic.index)}


def test_a_saved_schema_repeats_the_fit_and_restores_the_input(mixed, table):
    covariates = pd.concat([table[["age", "site"]]] * 5).set_axis(mixed["rna"].index)
    cohort, fitted = read_study(mixed, covariates=covariates)
    state, arrays = fitted.state()
    assert all(array.dtype.kind in "bif" for array in arrays.values())
    schema = Schema.from_state(json.loads(json.dumps(state, allow_nan=False)), arrays)
    assert_frame_equal(schema.table, fitted.table)
    assert schema.channels == cohort.channels
    prepared = schema.prepare(mixed, covariates)
    assert_allclose(prepared.cohort.sample.covariates, cohort.sample.covariates, atol=1e-9)
    for name, frame in mixed.items():
        z = cohort.sample.channels[name]
        assert_allclose(prepared.cohort.sample.channels[name], z, atol=1e-9)
        given = frame.replace({"item": {-99: np.nan}})
        assert_frame_equal(prepared.original(name), given, check_column_type=False)
        given = given.astype({"stage": object} if name == "clinic" else float)
        back = prepared.restore(name, z)
        assert_frame_equal(back, given, check_dtype=False, check_column_type=False, atol=1e-7)


def test_a_subjects_values_do_not_depend_on_the_other_new_subjects(mixed):
    cohort, schema = read_study(mixed)
    one = schema.prepare({name: frame.iloc[[17], ::-1] for name, frame in mixed.items()}).cohort
    for name in mixed:
        assert_allclose(one.sample.channels[name], cohort.sample.channels[name][[17]], atol=1e-9)


def test_simulated_subjects_take_only_possible_values(mixed, rng):
    cohort, schema = read_study(mixed)
    clinic, rna = (
        schema.restore(c.name, rng.normal(size=(500, len(c.columns)))) for c in cohort.channels
    )
    assert set(clinic["item"]) == {-2, -1, 0, 1, 2}
    assert set(clinic["stage"]) == {"mild", "moderate", "severe"}
    assert clinic["score"].max() == 0.5
    assert_allclose(clinic["total"], clinic["plain"] + clinic["assay"], atol=1e-9)
    assert ((rna % 1 == 0) & (rna >= 0)).all(axis=None)


def test_absent_channels_and_covariates_are_gaps(table, parts):
    _, schema = read_study(table, {"mri": "mri_*", "pet": "pet_*"}, covariates=["age"])
    for data in (parts["mri"], {"mri": parts["mri"].to_numpy()}):
        prepared = schema.prepare(data)
        assert not np.isnan(prepared.cohort.sample.channels["mri"]).any()
        assert np.isnan(prepared.cohort.sample.channels["pet"]).all()
        assert np.isnan(prepared.cohort.sample.covariates).all()
        assert prepared.original("pet").shape == (60, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"clinic": c.drop(columns="assay")}, "'assay' of channel 'clinic' is not in"),
        (lambda c: {"clinik": c.add_prefix("x")}, "no channel 'clinik'. Did you mean 'clinic'"),
        (lambda c: {"clinic": c.assign(city="Bern")}, "level.* 'Bern'"),
        (lambda c: {"clinic": c.assign(plain="high")}, "'plain' .* 'high'"),
        (lambda c: {"clinic": c.assign(plain=np.inf)}, "infinite"),
        (lambda c: {"clinic": c.assign(plain=c.plain + 30)}, "'plain' .* other units"),
        (lambda c: {"clinic": c.assign(assay=c.assay * 1000)}, "'assay' .* other units"),
        (lambda c: {"rna": -np.ones((5, 50))}, "negative"),
        (lambda c: {"rna": np.ones((5, 49))}, "49 column"),
        (lambda c: c.add_prefix("x"), "none of the model's columns"),
    ],
)
def test_new_data_is_checked_against_the_fitted_columns(change, message, mixed):
    with pytest.raises(InputError, match=message):
        read_study(mixed)[1].prepare(change(mixed["clinic"]))


def test_other_units_are_refused_but_unusual_subjects_are_not(rng):
    x = rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 5))
    age = pd.DataFrame({"age": rng.normal(60, 10, 300)})
    schema = read_study({"x": x}, covariates=age, min_channels=1)[1]
    for data, known in ((x / 1000, age), (x * 1000, age), (x[:1] + 99, age[:1]), (x, age * 365)):
        with pytest.raises(InputError, match="other units"):
            schema.prepare({"x": data}, known)
    sickest, slip = x[np.argsort(x.sum(axis=1))[-25:]], x[:1] * [1e6, 1, 1, 1, 1]
    for data in (sickest, slip, x + 3, 0 * x):
        assert np.isfinite(schema.prepare({"x": data}).cohort.sample.channels["x"]).all()


def test_changed_subjects_keep_their_types_their_tails_and_small_shifts(rng):
    x = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 4))
    frame = pd.DataFrame(
        {
            "real": np.r_[1e6, x[1:, 0]],
            "whole": (50 + 5 * x[:, 1]).astype("int16"),
            "flag": x[:, 2] > 0,
            "stage": pd.cut(x[:, 3], [-99, -1, 1, 99], labels=[*"abc"]),
        }
    )
    prepared = read_study({"x": frame}, min_channels=1)[1].prepare({"x": frame})
    z, rows = prepared.cohort.sample.channels["x"], np.arange(3000) < 2500
    assert_frame_equal(prepared.changed("x", z, rows, rng), frame)
    moved = prepared.changed("x", z + 0.03, rows, rng)
    assert moved.dtypes.equals(frame.dtypes)
    assert_frame_equal(moved[2500:], frame[2500:])
    assert_allclose((moved.real - frame.real)[rows], 0.03 * x[:, 0].std(), rtol=0.02)
    assert_allclose((moved.whole - frame.whole)[rows].mean(), 0.03 * frame.whole.std(), rtol=0.15)


def test_a_value_of_a_one_column_channel_maps_to_its_working_scale(rng):
    frame = pd.DataFrame({"arm": rng.choice(["C", "T"], 90), "dose": rng.normal(5, 2, 90)})
    cohort, schema = read_study(frame.assign(grade=np.arange(90) % 4))
    for name, value in [*frame.iloc[7].items(), ("grade", 3)]:
        scale = schema.scales[name]
        assert_allclose(scale.apply(scale.cells_with(value))[0], cohort.sample.channels[name][7])
    for name, value, message in (
        ("arm", "X", "'C'"),
        ("dose", "T", "number"),
        ("grade", 8, "0 to 3"),
    ):
        with pytest.raises(InputError, match=message):
            schema.scales[name].cells_with(value)


def test_a_format_1_schema_keeps_its_fences_logarithms_and_squares():
    """The file holds a schema saved in format 1, some rows, and what it made of them."""
    saved = np.load(Path(__file__).with_name("format-1-schema.npz"))
    old = Schema.from_state(json.loads(str(saved["state"])), dict(saved))
    for schema in (old, Schema.from_state(*old.state())):
        prepared = schema.prepare({"a": saved["a"], "b": saved["b"]}, saved["known"])
        z = prepared.cohort.sample
        assert_allclose(np.hstack([*z.channels.values(), z.covariates]), saved["working"])
        assert_allclose(prepared.restore("a", z.channels["a"]), saved["restored"])
        assert schema.covariates == ("0", "0^2")


def test_a_format_1_row_fence_watches_the_same_columns_beside_a_dropped_one():
    state = read_study({"x": np.c_[np.ones(30), np.eye(30, 3)]}, min_channels=1)[1].state()[0]
    arrays = {
        "0.centre": np.zeros(4),
        "0.spread": np.ones(4),
        "0.kept": np.array([1, 2, 3]),
        "0.fences.limits": np.outer([-9, -5, 5, 9], np.ones(4)),
        "0.row_fence.columns": np.array([1, 2]),
        "0.row_fence.limit": np.array([3.0]),
    }
    z = Schema.from_state(state, arrays).scales["x"].apply(np.array([[1.0, 4, 4, 0], [1, 0, 4, 4]]))
    assert_allclose(z, [[np.nan] * 3, [0, 4, 4]])
