"""A channel's columns are found in several tables, and again in new data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError

GLOBS = {"mri": "mri_*", "pet": "pet_*"}


@pytest.mark.parametrize("channels", [GLOBS, "prefix", None])
def test_a_channel_spans_files_joined_on_id(channels, table, parts, tmp_path):
    table = table.assign(id=np.arange(60))
    files = {"mri": ["mri_1", "mri_2", "mri_3"], "pet": ["pet_1"], "later": ["pet_2", "pet_3"]}
    paths = [tmp_path / f"{name}.csv" for name in files]
    for path, columns in zip(paths, files.values(), strict=True):
        table[["id", *columns]][:: -1 if "pet_2" in columns else 1].to_csv(path, index=False)
    data = paths if channels else {"mri": paths[0], "pet": paths[1:]}
    cohort, schema = read_study(data, channels)
    assert cohort.names == ("mri", "pet")
    for new in (data, table):
        assert_allclose(schema.prepare(new).original("pet"), parts["pet"])


def test_a_column_in_two_tables_is_taken_from_the_channels_own(parts):
    data = {name: part.set_axis(["x", "y", "z"], axis=1) for name, part in parts.items()}
    _, schema = read_study(data, {"mri": "*", "pet": ["x", "z"]})
    assert_allclose(schema.prepare(data).original("pet"), data["pet"][["x", "z"]])
    with pytest.raises(InputError, match="'x' in both 'mri' and 'pet'"):
        read_study(data, {"a": "x", "b": "y"})


def test_a_model_of_arrays_takes_named_columns_only_in_an_evident_order(parts):
    _, schema = read_study({name: part.to_numpy() for name, part in parts.items()})
    assert_allclose(schema.prepare(parts).original("pet"), parts["pet"])
    for pet in (parts["pet"].iloc[:, ::-1], parts["pet"].set_axis(["il6", "crp", "tnf"], axis=1)):
        with pytest.raises(InputError, match="fitted on an array"):
            schema.prepare({"pet": pet})


def test_free_text_comes_back_with_its_subject(parts):
    remarks = [f"seen on day {k}" for k in range(60)]
    data = {**parts, "pet": parts["pet"].assign(remark=remarks)[::-1]}
    cohort, schema = read_study(data)
    assert cohort.channels[1].columns == ("pet_1", "pet_2", "pet_3")
    assert schema.prepare(data).original("pet")["remark"].tolist() == remarks


@pytest.mark.parametrize("channels", [None, {"mri": "mri", "pet": ["pet_1", "pet_2", "pet_3"]}])
def test_either_of_two_levels_names_a_column(channels, parts):
    data = pd.concat(parts, axis=1)
    schema = read_study(data, channels)[1]
    assert_allclose(schema.prepare(data.iloc[:, ::-1]).original("pet"), parts["pet"])


def test_a_prefix_that_all_columns_share_separates_nothing(table):
    assert read_study(table.iloc[:, :6].add_prefix("q_"), "prefix")[0].names == ("q_mri", "q_pet")
