"""A word is a gap only where that leaves no real doubt."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.cells import Cells

GLOBS = {"mri": "mri_*", "pet": "pet_*"}


def read(values, decimal="", categorical=False, missing=()):
    cells = Cells(pd.Series(values), "It")
    categories = cells.categories(missing, categorical, covariate=False)
    return cells.read(missing, decimal, categories)[0], categories


@pytest.mark.parametrize("levels", [["AS", "EU", "NA"], ["Asia", "Europe", "NA"], ["null", "wild"]])
def test_a_covariate_keeps_a_category_that_looks_like_a_gap(levels, table, tmp_path):
    regions = np.resize(levels, 60).tolist()
    table.assign(region=regions).to_csv(tmp_path / "a.csv", index=False)
    cohort, schema = read_study(tmp_path / "a.csv", GLOBS, covariates=["region"])
    assert len(np.unique(cohort.sample.covariates, axis=0)) == len(levels)
    assert np.isfinite(cohort.sample.covariates).all()
    again = schema.prepare(tmp_path / "a.csv").cohort
    assert_array_equal(again.sample.covariates, cohort.sample.covariates)


@pytest.mark.parametrize("others", [["yes", "no"], ["never", "former"], ["AG", "GG"], ["1", "2"]])
def test_na_is_a_gap_beside_cells_of_another_kind(others):
    assert np.isnan(read([*others, "NA"])[0]).tolist() == [False, False, True]


def test_a_full_stop_or_wide_characters_make_no_other_value():
    assert read(["Lyon", "lyon.", "\uff2cyon", "Oslo"])[0].tolist() == [0, 0, 0, 1]
    assert read(["\uff13\uff0e\uff15", "2"])[0].tolist() == [3.5, 2]


def test_words_that_were_read_as_gaps_are_counted(table):
    table = table.astype({"pet_1": object})
    table.loc[:3, "pet_1"] = ["not done", ".a", ".a", None]
    table.loc[9, "site"] = "?"
    notes = read_study(table, GLOBS, covariates=["site"])[1].notes
    assert notes == (
        "Read 'not done' as missing in 1 cell(s) of 'pet_1'.",
        "Read '.a' as missing in 2 cell(s) of 'pet_1'.",
        "Read '?' as missing in 1 cell(s) of 'site'.",
    )


def test_na_beside_codes_like_it_must_be_declared():
    cells = ["EU", "NA", "APAC"]
    with pytest.raises(InputError, match=r"missing=\['NA'\].*categorical"):
        read(cells)
    assert read(cells, categorical=True)[1].levels == ("APAC", "EU", "NA")
    assert read(cells, missing={"na"})[1].levels == ("APAC", "EU")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3", "none", "20"], r"missing=\['none'\]"),
        (["0.4", "n.d.", "2"], "value below all the others"),
        (["40%", "55", "20%"], "percentages but also '55'"),
    ],
)
def test_a_cell_with_two_readings_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


def test_stored_numbers_need_no_decimal_mark_and_none_beside_zero_is_a_gap():
    assert_array_equal(read([1.234, "1.234", "2,5"], ",")[0], [1.234, 1234, 2.5])
    assert_array_equal(read(["0", "none", "20"])[0], [0, np.nan, 20])


@pytest.mark.parametrize("cell", [np.array, list, tuple, torch.tensor])
def test_arrays_in_cells_get_a_true_message(cell, parts):
    nested = pd.DataFrame({"v": pd.Series([cell(row) for row in parts["pet"].to_numpy()])})
    nested.loc[:29, "v"] = 1.0 if cell is list else None
    with pytest.raises(InputError, match="'v' of channel 'pet' holds arrays"):
        read_study({**parts, "pet": nested})


@pytest.mark.parametrize("form", ["bfloat16", "to_sparse", "requires_grad_"])
def test_any_tensor_is_read(form, rng, parts):
    values = rng.normal(size=(60, 3)).astype(np.float32)
    data = {**parts, "pet": getattr(torch.tensor(values), form)()}
    assert_allclose(read_study(data)[1].prepare(data).original("pet"), values, rtol=2**-8)
