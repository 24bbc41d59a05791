import csv

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin.presentation.spreadsheet import write_csv


def cells(table, folder):
    write_csv(table, folder / "table.csv")
    with (folder / "table.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-1\n+A1"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_formula_is_marked_as_text_wherever_it_stands(text, dtype, tmp_path):
    table = pd.DataFrame({text: pd.Series([text], dtype=dtype)}).set_axis(
        pd.Index([text], name=text)
    )
    before = table.copy()
    assert cells(table, tmp_path) == [[f"'{text}"] * 2] * 2
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("text", ["+", "--", "-12", "+0,5", "007", '<b>=1+1"', "é"])
def test_other_text_is_kept(text, tmp_path):
    assert cells(pd.DataFrame({"a": [text]}), tmp_path) == [["subject", "a"], ["0", text]]


def test_numbers_keep_their_sign_and_every_digit(tmp_path):
    values = [-1 / 3, 1e-300, np.nan]
    rows = cells(pd.DataFrame({"a": values}), tmp_path)[1:]
    np.testing.assert_array_equal([float(row[1] or "nan") for row in rows], values)
