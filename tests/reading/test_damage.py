"""What is not a subject's whole row is refused with its line, or skipped and counted."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError

GLOBS = {"mri": "mri_*", "pet": "pet_*"}
IDS = [f"S{k}" for k in range(60)]


def edited(lines, changes):
    return [changes[k](line) if k in changes else line for k, line in enumerate(lines, 1)]


def ditto(line):
    return line.rpartition(",")[0] + ',"'


DAMAGE = {
    "Line 41 .* has 3 cells.*cut off": lambda x: [*x[:40], ",".join(x[40].split(",")[:3])],
    "Line 41 .* has 1 cells.*cut off": lambda x: [*x[:40], "S39"],
    "Line 2 .* has 8 cells": lambda x: edited(x, {2: lambda line: line.partition(",")[2]}),
    "Line 55 .* has 10 cells": lambda x: edited(x, {55: "0,{}".format}),
    "Line 33 .* has 8 cells": lambda x: ["# a", "", "# b", *x[:29], x[29][4:], *x[30:]],
    "quote on line 10 ": lambda x: edited(x, {10: ditto, 40: ditto}),
    "quote on line 11 ": lambda x: edited(x, {11: ditto, 12: ditto}),
    "quote on line 50 ": lambda x: edited(x, {50: ditto}),
    "quote on line 30 ": lambda x: edited(x, {30: '"{}'.format}),
    "quote on line 20 ": lambda x: edited(x + x[1:] * 50, {20: ditto}),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_refused_with_its_line(message, table, tmp_path):
    lines = table.set_axis(IDS).to_csv(index_label="id").splitlines()
    (tmp_path / "a.csv").write_text("\n".join(DAMAGE[message](lines)), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_study(tmp_path / "a.csv", GLOBS)


def test_a_remark_may_span_lines(table, tmp_path):
    remarks = ['late,\nbut "fine",\nreally', *["ok"] * 59]
    table.assign(remark=remarks).to_csv(tmp_path / "a.csv", index=False)
    assert len(read_study(tmp_path / "a.csv", GLOBS)[0]) == 60


SUMMARIES = {
    "below": lambda t: pd.concat([t, t.agg(["min", "max"])]),
    "described": lambda t: pd.concat([t, t.describe()]),
    "above": lambda t: pd.concat([t.agg(["mean", "std"]), t]),
    "between": lambda t: pd.concat([t[:30], t[:30].sum().to_frame("Lyon Total").T, t[30:]]),
}


@pytest.mark.parametrize("form", SUMMARIES)
def test_summary_rows_are_no_subjects(form, table, tmp_path):
    frame = SUMMARIES[form](table.iloc[:, :6].set_axis(IDS))
    frame.to_csv(tmp_path / "a.csv", index_label="id")
    frame.to_excel(tmp_path / "a.xlsx")
    for data in (frame, *tmp_path.iterdir()):
        cohort, schema = read_study(data, GLOBS)
        assert cohort.index.tolist() == IDS
        assert f"Skipped {len(frame) - 60} summary row(s)" in " ".join(schema.notes)


@pytest.mark.parametrize("statistic", ["sum", "mean", "median", "min", "max"])
def test_a_summary_row_shows_in_its_values(statistic, table, tmp_path):
    frame = table.iloc[:, :6].set_axis(IDS)
    frame.loc["Gesamt"] = frame.agg(statistic).round(3)
    frame.to_csv(tmp_path / "a.csv")
    for data in (frame, tmp_path / "a.csv"):
        with pytest.raises(InputError, match=r"row 61 .* sums, means or extremes"):
            read_study(data, GLOBS)


def test_a_subject_at_a_common_value_is_no_row_of_medians(rng, tmp_path):
    changes = np.r_[-rng.random(35), np.zeros(25), 9 * rng.random(39)]
    values = np.vstack([rng.permuted(np.tile(changes, (8, 1)), axis=1).T, np.zeros(8)])
    pd.DataFrame(values).add_prefix("change_").to_csv(tmp_path / "a.csv", index=False)
    assert len(read_study(tmp_path / "a.csv", column_types={"*": "continuous"})[0]) == 100


def test_the_last_of_sorted_subjects_is_no_row_of_maxima(tmp_path):
    x = np.arange(1.0, 2001)
    pd.DataFrame({"a": x, "b": x**0.5, "c": np.log(x)}).to_csv(tmp_path / "a.csv", index=False)
    assert len(read_study(tmp_path / "a.csv")[0]) == 2000


def test_ratings_names_and_imputed_subjects_are_no_summary_rows(table, tmp_path):
    table.iloc[[5, 59], :6] = np.nan
    frame = table.fillna(table.mean(numeric_only=True))
    frame.insert(0, "rating", ["good", "average"] * 30)
    frame.insert(0, "name", [*IDS[:30], "Max", *IDS[31:]])
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert len(read_study(tmp_path / "a.csv", GLOBS)[0]) == 60


def test_every_sheet_is_read_or_named(parts, table, tmp_path):
    pet = parts["pet"].copy()
    pet.iloc[25:35] = np.nan
    wide = parts["mri"].join(pd.DataFrame(np.ones((60, 20))).add_prefix("v"))
    sheets = {
        "about": pd.DataFrame({"About": ["A cover sheet"]}),
        "codes": pd.DataFrame({"variable": wide.columns, "digits": 4}),
        "mri": wide.assign(id=IDS),
        "pet": pet.assign(id=IDS),
        "pilot": parts["pet"][:5],
        "old": parts["pet"],
        "spare": pd.DataFrame(),
    }
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
        book.sheets["old"].sheet_state = "hidden"
    cohort, schema = read_study(tmp_path / "a.xlsx")
    assert cohort.names == ("mri", "pet")
    assert_allclose(schema.prepare(tmp_path / "a.xlsx").original("pet"), pet)
    named = {note.split("'")[1] for note in schema.notes if note.startswith("Skipped sheet")}
    assert named == {"about", "codes", "pilot", "old", "spare"}


def square(rng, columns, rows):
    return pd.DataFrame(
        rng.normal(size=(30, 30)), *([x.format(k) for k in range(30)] for x in (rows, columns))
    )


SHAPES = {
    "correlations": (lambda t, rng: t.iloc[:, :6].corr(), "symmetric"),
    "covariances": (lambda t, rng: square(rng, "v{}", "r{}").cov(), "symmetric"),
    "triangle": (
        lambda t, rng: square(rng, "v{}", "r{}").corr().where(np.tri(30) > 0),
        "symmetric",
    ),
    "gene column": (
        lambda t, rng: square(rng, "x{}", "TP{}").rename_axis("Gene symbol"),
        "features in rows",
    ),
    "proteins": (
        lambda t, rng: square(rng, "x{}", "P100{}").rename_axis("Protein"),
        "features in rows",
    ),
    "gene names": (lambda t, rng: square(rng, "x{}", "ENSG00{}"), "features in rows"),
    "sample names": (lambda t, rng: square(rng, "GSM{}", "TP{}"), "features in rows"),
    "levels": (
        lambda t, rng: square(rng, "x{}", "y{}").add(rng.normal(8, 3, 30), axis=0),
        "features in rows",
    ),
    "long": (
        lambda t, rng: t.iloc[:, :6].reset_index(names="nr").melt("nr", var_name="k"),
        "pivot.index='nr', columns='k', values='value'",
    ),
    "long, with age": (
        lambda t, rng: t.iloc[:, :7].assign(id=IDS).melt(["id", "age"]),
        "long table",
    ),
}


@pytest.mark.parametrize("form", SHAPES)
def test_a_table_of_another_shape_is_refused(form, table, rng, tmp_path):
    make, message = SHAPES[form]
    frame = make(table, rng)
    frame.to_csv(tmp_path / "a.csv")
    for data in (frame, tmp_path / "a.csv"):
        with pytest.raises(InputError, match=message):
            read_study(data, "prefix")


def test_a_square_table_and_declared_genes_are_subjects(rng):
    frame, channels = square(rng, "x{}", "S{}"), {"a": ["x1", "x2"], "b": ["x3"]}
    assert len(read_study(frame, channels)[0]) == 30
    genes = square(rng, "x{}", "TP{}").rename_axis("gene")
    assert len(read_study(genes, channels, id="gene")[0]) == 30


def test_precise_columns_are_not_taken_for_subjects(rng):
    level = rng.normal(0, 3, 30)
    replicates = square(rng, "x{}", "y{}").add(level, axis=0)
    for data in (
        {"a": replicates, "b": square(rng, "z{}", "y{}").add(level, axis=0)},
        replicates + rng.normal(0, 2, 30),
        replicates.rename(index=lambda name: name.replace("y", "S")),
    ):
        channels = None if isinstance(data, dict) else {"a": "x1*", "b": "x2*"}
        assert len(read_study(data, channels)[0]) == 30


def test_notes_name_a_file_without_its_folder(table, tmp_path):
    """A result is passed on, and folders can name people."""
    (folder := tmp_path / "Jane Doe").mkdir()
    (folder / "a.csv").write_text(f"Title\n{table.to_csv(index=False)}Source: a registry")
    with pd.ExcelWriter(folder / "a.xlsx") as book:
        table.to_excel(book, sheet_name="data", index=False, startrow=1)
        pd.DataFrame().to_excel(book, sheet_name="spare")
    pyreadstat.write_sav(table, folder / "a.sav", missing_ranges={"age": table.age[:1].tolist()})
    for path in folder.iterdir():
        notes = " ".join(read_study(path, GLOBS)[1].notes)
        assert path.name in notes
        assert "Jane" not in notes
