"""Every form of input gives the same cohort, and subjects are never mixed up."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError

GLOBS = {"mri": "mri_*", "pet": ["pet_*"]}
FORMS = {
    "frames": lambda t, p: (p, None),
    "arrays": lambda t, p: ({k: v.to_numpy() for k, v in p.items()}, None),
    "list": lambda t, p: ([v.to_numpy() for v in p.values()], None),
    "sparse": lambda t, p: ({k: sparse.csc_matrix(v.to_numpy()) for k, v in p.items()}, None),
    "nullable": lambda t, p: ({k: v.astype("Float64") for k, v in p.items()}, None),
    "text": lambda t, p: ({k: v.astype(str) for k, v in p.items()}, None),
    "globs": lambda t, p: (t, GLOBS),
    "other case": lambda t, p: (t.rename(columns=lambda c: f" {c.upper()}"), GLOBS),
    "prefix": lambda t, p: (t.iloc[:, :6], "prefix"),
    "two levels": lambda t, p: (pd.concat(p, axis=1), None),
    "positions": lambda t, p: (t.iloc[:, :6].to_numpy(), {"a": range(3), "b": slice(3, 6)}),
    "columns": lambda t, p: ({k: v.to_dict("list") for k, v in p.items()}, None),
    "polars": lambda t, p: (pl.from_pandas(t), GLOBS),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_standardised_row_major_channels(form, table, parts, zscore):
    cohort, schema = read_study(*(given := FORMS[form](table, parts)))
    again = schema.prepare(given[0]).cohort
    for name, frame in zip(cohort.names, parts.values(), strict=True):
        assert_allclose(cohort.sample.channels[name], zscore(frame), atol=1e-12)
        assert_allclose(again.sample.channels[name], zscore(frame), atol=1e-12)
        assert cohort.sample.channels[name].flags.c_contiguous


def test_the_callers_data_is_neither_changed_nor_shared(rng):
    x = rng.normal(size=(50, 4))
    x[:3, 0], x[5, 3] = -99, 1e6
    before = x.copy()
    cohort, _ = read_study({"a": x[:, :2], "b": x[:, 2:]})
    assert np.array_equal(x, before)
    assert not any(np.shares_memory(x, z) for z in cohort.sample.channels.values())


def test_frames_align_by_index_and_absent_subjects_are_gaps(table, parts, zscore):
    pet = parts["pet"].iloc[10:].sample(frac=1, random_state=0)
    cohort, schema = read_study({**parts, "pet": pet}, covariates=table[["age"]][::-1])
    assert_allclose(cohort.sample.channels["pet"], zscore(pet.reindex(table.index)), atol=1e-12)
    assert_allclose(cohort.sample.covariates, zscore(table[["age"]]), atol=1e-12)
    assert "'pet' lacks 10 subject(s)." in schema.notes


@pytest.mark.parametrize("id", ["id", None])
def test_a_column_of_ids_joins_frames_and_is_no_measurement(id, parts, zscore):
    ids = np.arange(1, 61)
    pet = parts["pet"].assign(id=ids).sample(frac=1, random_state=0).reset_index(drop=True)
    cohort, _ = read_study({"mri": parts["mri"].assign(id=ids), "pet": pet}, id=id)
    assert cohort.index.tolist() == ids.tolist()
    assert_allclose(cohort.sample.channels["pet"], zscore(parts["pet"]), atol=1e-12)


def test_ids_in_one_frame_are_not_matched_to_row_numbers_of_another(parts, zscore):
    data = {"mri": parts["mri"].assign(id=np.arange(1, 61)), "pet": parts["pet"][::-1]}
    assert_allclose(read_study(data)[0].sample.channels["pet"], zscore(parts["pet"]), atol=1e-12)


@pytest.mark.filterwarnings("ignore:From 0.4:FutureWarning")
def test_mudata_aligns_on_obs_names_and_gives_its_covariates(table, parts, zscore):
    import anndata
    import mudata

    frames = {name: frame.rename(index="s{}".format) for name, frame in parts.items()}
    mods = {"mri": anndata.AnnData(frames["mri"]), "pet": anndata.AnnData(frames["pet"][::-1])}
    data = mudata.MuData(mods)
    data.obs["age"] = table["age"].rename(index="s{}".format)
    cohort, schema = read_study(data, covariates=["age"])
    assert_allclose(cohort.sample.channels["pet"], zscore(parts["pet"]), atol=1e-12)
    assert_allclose(schema.prepare(data).cohort.sample.covariates, zscore(table[["age"]]))


def test_columns_as_channels_leave_out_labels_constants_and_copies(table):
    data = table.iloc[:, :3].reset_index(names="Unnamed: 0")
    data = data.assign(one=1, copy=-2 * data.mri_1, name=[f"p{k}" for k in range(60)])
    cohort, schema = read_study(data.assign(total=data.mri_1 * 900 + data.mri_3))
    assert cohort.names == ("mri_1", "mri_2", "mri_3")
    assert set(schema.dropped) == {"one", "copy", "name", "total"}


def test_a_short_pattern_keeps_its_letter_case(table):
    data = table.set_axis(["A1", "A2", "A3", "B1", "B2", "B3", "age", "birthplace"], axis=1)
    cohort, _ = read_study(data, {"a": "A*", "b": "B*"})
    assert [channel.columns for channel in cohort.channels] == [
        ("A1", "A2", "A3"),
        ("B1", "B2", "B3"),
    ]


def test_covariates_keep_their_gaps_and_groups_become_indicators(table, rng):
    table = table.assign(batch=np.arange(60) % 3, arm=np.arange(60) % 3 // 2 + np.arange(60) // 30)
    table.loc[0, "site"] = table.loc[1, "age"] = None
    names = ["age", "site", "batch", "arm"]
    cohort, _ = read_study(table, GLOBS, covariates=names)
    assert cohort.covariates[2:] == ("batch=1", "batch=2", "arm")
    assert np.argwhere(np.isnan(cohort.sample.covariates)).tolist() == [[0, 1], [1, 0]]
    declared, _ = read_study(table, GLOBS, covariates=names, column_types={"arm": "categorical"})
    assert declared.covariates[4:] == ("arm=0", "arm=2")


def test_images_keep_every_pixel_on_one_scale(rng):
    images = rng.integers(0, 255, (30, 4, 5, 3), dtype=np.uint8)
    images[:, 0, 0] = 0
    cohort, schema = read_study({"scene": images}, min_channels=1)
    centred = images.reshape(30, 60) - images.reshape(30, 60).mean(axis=0)
    assert cohort.channels[0].image_shape == (4, 5, 3)
    assert_allclose(cohort.sample.channels["scene"], centred / centred.std())
    assert_allclose(schema.restore("scene", cohort.sample.channels["scene"]), images, atol=1e-9)
    with pytest.raises(InputError, match="images of shape"):
        schema.prepare(images[:, :3])


def test_a_bare_stack_of_images_is_one_channel_and_may_repeat_pixels(rng):
    images = rng.random((60, 2, 3)).repeat(2, axis=1)
    cohort, schema = read_study(images, covariates=rng.random(60), min_channels=1)
    assert cohort.names == ("images",)
    assert_allclose(schema.prepare(images).original("images"), images)


def halves(p):
    return {
        "mri": p["mri"].set_axis(np.arange(60))[:30],
        "pet": p["pet"][30:],
        "all": p["mri"] ** 3,
    }


BAD = {
    "'mri' has 60 rows but 'pet' has 50": lambda t, p: read_study({**p, "pet": p["pet"][:50]}),
    "Too few rows": lambda t, p: read_study(t[:5], GLOBS),
    "at least two channels": lambda t, p: read_study({"mri": p["mri"]}),
    "'a' asks for column 'mri_7'.*Did you mean": lambda t, p: read_study(t, {"a": "mri_7"}),
    "features seem to be in rows": lambda t, p: read_study(t.iloc[:, :6].T, GLOBS),
    "'mri_1' is used twice": lambda t, p: read_study(t, {**GLOBS, "again": ["mri_1"]}),
    "by the covariates": lambda t, p: read_study(t, {**GLOBS, "c": "age"}, covariates=["age"]),
    "no covariate column 'agee'": lambda t, p: read_study(t, GLOBS, covariates=["agee"]),
    "'pet_2' of channel 'pet' holds an inf": lambda t, p: read_study(t.assign(pet_2=np.inf), GLOBS),
    "'c' has no usable column": lambda t, p: read_study({**p, "c": np.ones((60, 2))}),
    "channel 'c' is a duplicate of": lambda t, p: read_study({**p, "c": 2 * p["pet"]}),
    "linear combination": lambda t, p: read_study({**p, "total": p["pet"].sum(axis=1)}),
    "'mri' and 'pet' are never observed together": lambda t, p: read_study(halves(p)),
    "same index": lambda t, p: read_study({**p, "pet": p["pet"].rename(index="s{}".format)}),
    "repeated ids: '0'": lambda t, p: read_study({**p, "pet": p["pet"].rename(index={1: 0})}),
    "different orders": lambda t, p: read_study(
        {**p, "pet": p["pet"][::-1], "c": t.age.to_numpy()}
    ),
    "no id column 'key'": lambda t, p: read_study(p, id="key"),
    "may not agree": lambda t, p: read_study(
        {"a": p["mri"].reset_index(), "b": p["pet"].assign(id=range(1, 61))}
    ),
    "numbers but also 'oops'": lambda t, p: read_study(
        t.assign(pet_1=["oops", *t.pet_1[1:]]), GLOBS
    ),
    "has 60 levels": lambda t, p: read_study(p, covariates=[[f"site {k}"] for k in range(60)]),
    "unknown type 'count'": lambda t, p: read_study(p, column_types={"mri": "count"}),
    "column_types names 'ct'": lambda t, p: read_study(p, column_types={"ct": "log"}),
    "counts but holds negative": lambda t, p: read_study(p, column_types={"mri": "counts"}),
    "not understood": lambda t, p: read_study(t, "prefixes"),
    "Two channels are named '1'": lambda t, p: read_study(t, {1: "mri_*", "1": "pet_*"}),
    "lists column 'age' twice": lambda t, p: read_study(t, {**GLOBS, "c": ["age", "age"]}),
    "'c' has no columns": lambda t, p: read_study(t, {**GLOBS, "c": []}),
    "Several columns are named 'a'": lambda t, p: read_study(p["mri"].set_axis([*"aab"], axis=1)),
    "not an array": lambda t, p: read_study(p, covariates={"age": [1, 2], "sex": [1]}),
    "complex": lambda t, p: read_study({**p, "c": np.ones(60) * 1j}),
    "5 dimensions": lambda t, p: read_study({**p, "c": np.ones((60, 1, 1, 1, 1))}),
    "900,000,000 sparse cells": lambda t, p: read_study(
        {name: sparse.csr_array((45_000, 10_000)) for name in "ab"}
    ),
    "501 channels, and the limit is 500": lambda t, p: read_study(np.ones((30, 501))),
    "the limit is 1,000,000": lambda t, p: read_study({**p, "c": sparse.csr_array((60, 10**7))}),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_refused_with_its_cause(message, table, parts):
    with pytest.raises(InputError, match=message):
        BAD[message](table, parts)
