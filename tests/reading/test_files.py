"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from mc2vae_plugin.data import assembly
from mc2vae_plugin.data.channels_file import read_channels_file
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading import streamed

GLOBS = {"mri": "mri_*", "pet": "pet_*"}
KEY = '"{""ImportId"":""QID1""}"'


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def grouped(table, marks):
    return table.assign(
        mri_3=[f"{x:,.4f}".translate(str.maketrans(",.", marks)) for x in table.mri_3]
    )


def below_header(table, line):
    return csv(table).replace("\n", f"\n{line}\n", 1)


SAVED = {
    "clean": lambda t: csv(t).encode(),
    "tabs": lambda t: csv(t, sep="\t").encode(),
    "decimal commas": lambda t: csv(t, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda t: csv(t, decimal=",").encode(),
    "thousands": lambda t: csv(grouped(t, ",.")).encode(),
    "continental thousands": lambda t: csv(grouped(t, ".,"), sep=";", decimal=",").encode(),
    "byte-order mark": lambda t: csv(t).replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "windows": lambda t: csv(t).encode("cp1252"),
    "titles": lambda t: f"Study, wave 2\n\nexported today\n{csv(t)}".encode(),
    "empty rows": lambda t: (below_header(t, ",,,,,,,") + "\n,,,,,,,\n").encode(),
    "units": lambda t: below_header(t, "ml,ml,ml,suv,suv,suv,years,").encode(),
    "short footer": lambda t: f"{csv(t)}Total,1\n\nSource: Lyon, 2020, v2\n* draft".encode(),
    "no units": lambda t: below_header(t, ",-,-,-,-,-,-,").encode(),
    "footer": lambda t: (csv(t) + "Total,1,2,3,4,5,6,\nSource: the registry\n").encode(),
    "old Mac": lambda t: csv(t).replace("\n", "\r").encode(),
    "bars": lambda t: csv(t, sep="|").encode(),
    "aligned": lambda t: t.to_string(index=False).encode(),
    "ending in separators": lambda t: csv(t).replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
    "comments": lambda t: ("# a,b,c,d,e,f,g,h\n# it's,\"open\n" * 40 + f"#end\n{csv(t)}").encode(),
    "commented header": lambda t: f"# made today\n# {csv(t)}".encode(),
    "questions and units": lambda t: below_header(t, f"{'Why?,' * 7}Where?\n{'ml,' * 7}").encode(),
    "survey keys": lambda t: below_header(t, "1,2,3,4,5,6,7,8\n" + ",".join([KEY] * 8)).encode(),
    "spaces": lambda t: csv(t).replace(",", " , ").encode(),
    "saved index": lambda t: t.to_csv().encode(),
    "R row names": lambda t: t.to_csv(index_label=False).encode(),
    "missing as words": lambda t: csv(t, na_rep="n/a").encode(),
    "missing as a dash": lambda t: csv(t, na_rep="-").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_files_give_the_tables_own_values(form, table, tmp_path, zscore):
    table.loc[[7, 30], "pet_1"] = np.nan
    path = tmp_path / "study[1].csv"
    path.write_bytes(SAVED[form](table))
    cohort, schema = read_study(path, GLOBS, covariates=["site"])
    for name in GLOBS:
        assert_allclose(cohort.sample.channels[name], zscore(table.filter(like=name)), atol=1e-9)
    assert_allclose(schema.prepare(path).original("mri"), table.filter(like="mri"))
    assert schema.covariate_scale.columns.categories[0].levels == ("Lyon", "Zürich")


def test_a_sheet_may_hold_its_numbers_as_text(table, parts, tmp_path):
    texts = table.iloc[:, :6].map(lambda x: str(x).replace(".", ","))
    table.assign(**texts).to_excel(path := tmp_path / "a.xlsx", index=False)
    assert_allclose(read_study(path, GLOBS)[1].prepare(path).original("mri"), parts["mri"])


def test_valid_utf8_is_read_as_utf8(rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(25, 4)).round(2), columns=["a", "Aβ42", "c", "d"])
    (tmp_path / "csf.csv").write_bytes(csv(frame).encode())
    assert read_study(tmp_path / "csf.csv")[0].names == ("a", "Aβ42", "c", "d")


WRITERS = {
    "xlsx": lambda t, path: t.to_excel(path, startrow=2, startcol=1),
    "parquet": lambda t, path: t.to_parquet(path),
    "npy": lambda t, path: np.save(path, t.to_numpy()),
    "txt": lambda t, path: np.savetxt(path, t.to_numpy(), delimiter="\t"),
    "csv.gz": lambda t, path: path.write_bytes(gzip.compress(csv(t).encode())),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_a_channel_of_each_kind(kind, parts, tmp_path, zscore):
    for name, frame in parts.items():
        WRITERS[kind](frame, tmp_path / f"{name}.{kind}")
    cohort, _ = read_study(sorted(tmp_path.iterdir()))
    for name, frame in parts.items():
        assert_allclose(cohort.sample.channels[name], zscore(frame), atol=1e-9)


def test_archives_sheets_and_two_row_headers_hold_several_channels(parts, tmp_path, zscore):
    np.savez(tmp_path / "all.npz", **parts)
    pd.concat(parts, axis=1).rename_axis("id").to_csv(tmp_path / "all.csv")
    with pd.ExcelWriter(tmp_path / "all.xlsx") as book:
        pd.DataFrame({"About": ["A cover sheet"]}).to_excel(book, sheet_name="cover")
        for name, frame in parts.items():
            frame.to_excel(book, sheet_name=name, index=False)
    for path in tmp_path.iterdir():
        cohort, _ = read_study(path)
        assert cohort.names == ("mri", "pet")
        assert_allclose(cohort.sample.channels["pet"], zscore(parts["pet"]), atol=1e-9)


def test_files_join_on_ids_that_a_spreadsheet_stripped_of_zeros(table, parts, tmp_path, zscore):
    ids = [f"{k:03}" for k in range(60)]
    parts["mri"].assign(code=ids).to_csv(tmp_path / "mri.csv", index=False)
    parts["pet"].assign(Code=range(60))[:5:-1].to_excel(tmp_path / "pet.xlsx", index=False)
    table[["age"]].assign(code=ids)[::-1].to_csv(tmp_path / "people.csv", index=False)
    cohort, schema = read_study(sorted(tmp_path.iterdir()), id="code", covariates=["age"])
    assert cohort.index.tolist() == ids
    assert_allclose(cohort.sample.channels["pet"], zscore(parts["pet"][6:].reindex(range(60))))
    assert_allclose(cohort.sample.covariates, zscore(table[["age"]]))
    assert "Matched 60 subjects by id, of whom 54 are in every table." in schema.notes
    assert schema.prepare(tmp_path / "mri.csv").cohort.index.tolist() == ids


def test_without_ids_an_empty_row_holds_its_subjects_place(parts, tmp_path, zscore):
    parts = {"mri": parts["mri"].copy(), "pet": parts["pet"][["pet_1"]].copy()}
    parts["mri"].iloc[3] = parts["pet"].iloc[40] = np.nan
    for name, frame in parts.items():
        (tmp_path / f"{name}.csv").write_text(csv(frame).replace('""', ""))
    cohort, _ = read_study(sorted(tmp_path.iterdir()))
    for name, frame in parts.items():
        assert_allclose(cohort.sample.channels[name], zscore(frame), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b\n" + '"1,234",1\n"2,500",2\n' * 15, "'1,234', which is ambiguous"),
        ("a.csv", "a;b\n" + "1.234;1\n987;2\n" * 15, "'1.234', which is ambiguous"),
        ("a.csv", "a\n" + "1,5\n2,25\n" * 15, "Line 2 .* has 2 cells"),
        ("a.csv", "a,b\n" + "1,2\n" * 70 + "1,2,3\n", "Line 72"),
        ("a.csv", "a,b\n", "Too few rows"),
        ("a.csv", "", "is empty"),
        ("a.csv", "\0\1\2", "not text"),
        ("a.pkl", "", "not supported"),
        *[
            (f"a.{kind}", "damaged", "Cannot read")
            for kind in ("xlsx", "parquet", "npy", "npz", "gz")
        ],
    ],
)
def test_an_ambiguous_or_damaged_file_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_study(tmp_path / name)


def test_pickled_arrays_are_never_loaded(tmp_path):
    objects = np.full((30, 2), None)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", a=objects, b=objects)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="Cannot read"):
            read_study(path)


@pytest.mark.parametrize("kind", ["memory", "frame", "parquet", "rows.npy", "columns.npy"])
def test_a_large_study_streams_every_row_on_the_samples_scale(kind, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "SMALL_CELLS", 0)
    monkeypatch.setattr(streamed, "_WINDOW_BYTES", 2000)
    monkeypatch.setattr(assembly, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(assembly, "_BATCH_CELLS", 500)
    x = rng.normal(3, 2, (1000, 4))
    x[::50, 1] = np.nan
    frame, path = pd.DataFrame(x).rename(columns=str), tmp_path / f"x.{kind}"
    if kind == "parquet":
        frame.to_parquet(path, row_group_size=330)
    elif kind.endswith("npy"):
        np.save(path, np.asarray(x, order="C" if kind == "rows.npy" else "F"))
    data = {"memory": x, "frame": frame}.get(kind, path)
    cohort, schema = read_study(data, {"a": [0, 1], "b": [3, 2]})
    batches = list(cohort.batches())
    assert (len(cohort), len(cohort.sample), len(batches)) == (1000, 200, 8)
    for name, columns in {"a": [0, 1], "b": [3, 2]}.items():
        streamed_rows = np.vstack([batch.channels[name] for batch in batches])
        assert_allclose(schema.restore(name, streamed_rows), x[:, columns])
    assert np.isin(cohort.sample.channels["b"].round(9), streamed_rows.round(9)).all()


def test_streamed_files_join_in_any_order_and_any_number_of_times(table, tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "SMALL_CELLS", 0)
    monkeypatch.setattr(assembly, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(assembly, "_BATCH_CELLS", 1)
    whole = pd.concat([table] * 3, ignore_index=True).reset_index(names="id")
    whole.filter(regex="id|mri|site").to_parquet(tmp_path / "mri.parquet", row_group_size=50)
    whole.filter(regex="id|pet")[:9:-1].to_parquet(tmp_path / "pet.parquet", row_group_size=70)
    cohort, schema = read_study(sorted(tmp_path.iterdir()), covariates=["site"])
    whole.loc[:9, "pet_1":"pet_3"] = np.nan
    for name in ("mri", "pet", "mri"):
        values = np.vstack([batch.channels[name] for batch in cohort.batches()])
        assert_allclose(schema.restore(name, values), whole.filter(like=name))


@pytest.mark.parametrize("small", [0, 10**6])
def test_rows_appended_to_parquet_outgrow_its_saved_range(small, table, tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "SMALL_CELLS", small)
    whole = pa.table(table.assign(id=np.arange(100, 160)))
    first = pa.table(whole.to_pandas()[:25])
    pq.write_table(whole.replace_schema_metadata(first.schema.metadata), tmp_path / "a.parquet")
    assert read_study(tmp_path / "a.parquet", GLOBS)[0].index.tolist() == list(range(100, 160))


def test_channels_file_gives_the_arguments_of_discover(tmp_path):
    content = {"Channels ": GLOBS, "covariates": [], "missing": [-99], "tiers": [["mri"], ["pet"]]}
    (tmp_path / "a.json").write_text(json.dumps(content), encoding="utf-8-sig")
    (tmp_path / "a.toml").write_text('[channels]\nmri = "mri_*"\npet = "pet_*"')
    (tmp_path / "bare.json").write_text(json.dumps(GLOBS))
    expected = {"channels": GLOBS, "missing": [-99], "knowledge": {"tiers": [["mri"], ["pet"]]}}
    assert read_channels_file(tmp_path / "a.json") == expected
    assert read_channels_file(tmp_path / "a.toml") == {"channels": GLOBS}
    assert read_channels_file(tmp_path / "bare.json") == {"channels": GLOBS}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"channels": {"a": ["x"], "a": ["y"]}}', "'a' appears twice"),
        ('{"channels": {"a": ["x"]}, "covariate": ["age"]}', "Did you mean 'covariates'"),
        ('{"channels": ["x"]}', "must be a mapping"),
        ('{"channels": {},\n}', "line [12]"),
    ],
)
def test_a_faulty_channels_file_is_refused(content, message, tmp_path):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_channels_file(tmp_path / "a.json")
