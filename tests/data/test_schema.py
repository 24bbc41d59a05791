"""New data, the way back to the user's units, and saving."""

import json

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
        given = frame.astype({"stage": object} if name == "clinic" else float).replace(-99, np.nan)
        for back in (prepared.original(name), prepared.restore(name, z)):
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
        (lambda c: {"rna": np.ones((5, 49))}, "49 column"),
        (lambda c: c.add_prefix("x"), "none of the model's columns"),
    ],
)
def test_new_data_is_checked_against_the_fitted_columns(change, message, mixed):
    with pytest.raises(InputError, match=message):
        read_study(mixed)[1].prepare(change(mixed["clinic"]))
