"""Statistical packages' files and AnnData files give the values that were saved in them."""

import sys

import anndata
import mudata
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mc2vae_plugin.data import assembly
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError, MissingExtraError
from mc2vae_plugin.reading import files, forms
from mc2vae_plugin.reading.cells import Cells
from mc2vae_plugin.reading.files import read_file

GLOBS = {"mri": "mri_*", "pet": "pet_*"}
WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_statistical_file_gives_its_values(kind, table, parts, tmp_path):
    WRITERS[kind](table, path := tmp_path / f"a.{kind.upper()}")
    cohort, schema = read_study(path, GLOBS, covariates=["site"])
    assert_allclose(schema.prepare(path).original("pet"), parts["pet"])
    assert cohort.covariates in (("site=Lyon",), ("site=Zürich",))
    path.write_bytes(path.read_bytes()[:-333])
    with pytest.raises(InputError, match="Cannot read"):
        read_study(path, GLOBS)


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_labels_and_declared_missing_values(kind, tmp_path):
    gap = 8 if kind == "sav" else "a"
    frame = pd.DataFrame(
        {"often": [3, 1, gap, 2], "ends": [1, 4, 7, 9], "age": [gap, 9.0, 61.5, 70.0]}
    )
    labels = {
        "often": {1: "Never", 2: "At times", 3: "Daily"},
        "ends": {4: "Not sure", 9: "Refused"},
    }
    declared = {"often": [gap], "age": [gap if kind == "dta" else {"lo": 0, "hi": 8}]}
    option = {"missing_ranges" if kind == "sav" else "missing_user_values": declared}
    WRITERS[kind](frame, tmp_path / f"a.{kind}", variable_value_labels=labels, **option)
    table = read_file(tmp_path / f"a.{kind}", [])
    assert_allclose(table.frame[["ends", "age"]].T, [[1, 4, 7, np.nan], [np.nan, 9, 61.5, 70]])
    assert "Read 3 cell(s)" in table.notes[0]
    often = Cells(table.column(0), "It")
    found = often.categories((), False, False)
    assert (found.levels, found.ordered) == (("Never", "At times", "Daily"), True)
    assert_allclose(often.read((), "", found)[0], [2, 0, np.nan, 1])
    assert often.categories({"3"}, False, False).levels == ("Never", "At times")
    assert_allclose(often.read((), "", None)[0], [3, 1, np.nan, 2])


@pytest.mark.parametrize(
    ("kind", "library", "extra"), [("sas7bdat", "pyreadstat", "stats"), ("h5mu", "mudata", "omics")]
)
def test_an_absent_reader_names_its_extra(kind, library, extra, tmp_path, monkeypatch):
    (tmp_path / f"a.{kind}").write_text("damaged")
    with pytest.raises(InputError, match="Cannot read"):
        read_study(tmp_path / f"a.{kind}")
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(MissingExtraError, match=rf"\[{extra}\]"):
        read_study(tmp_path / f"a.{kind}")


def annotated(frame, form=np.asarray, **obs):
    rows = pd.DataFrame(obs, index=frame.index).rename(index="s{}".format)
    return anndata.AnnData(form(frame.to_numpy()), rows, pd.DataFrame(index=frame.columns))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("small", [0, 10**6])
def test_h5ad_is_read_from_disk_with_its_obs(form, small, table, tmp_path, monkeypatch, zscore):
    for module in (files, forms):
        monkeypatch.setattr(module, "SMALL_CELLS", small)
    monkeypatch.setattr(assembly, "SAMPLE_ROWS", 50)
    annotated(table.iloc[:, :6], form, age=table.age).write_h5ad(path := tmp_path / "a.h5ad")
    for data in (path, anndata.read_h5ad(path, backed="r")):
        cohort, schema = read_study(data, GLOBS, covariates=["age"])
        assert_allclose(schema.prepare(data).original("pet"), table.filter(like="pet"))
        ages = np.vstack([batch.covariates for batch in cohort.batches()])
        assert_allclose(zscore(ages[:, 0]), zscore(table.age))


@pytest.mark.filterwarnings("ignore:From 0.4:FutureWarning")
def test_h5mu_joins_its_modalities_and_their_obs(table, parts, tmp_path, monkeypatch, zscore):
    for module in (files, forms):
        monkeypatch.setattr(module, "SMALL_CELLS", 0)
    pet = annotated(parts["pet"][:5:-1], sparse.csr_matrix, site=table.site[:5:-1])
    data = mudata.MuData({"mri": annotated(parts["mri"]), "pet": pet})
    data.obs["age"] = table.age.rename(index="s{}".format)
    data.write_h5mu(path := tmp_path / "a.h5mu")
    cohort, _ = read_study(path, covariates=["age", "site"])
    assert_allclose(cohort.sample.channels["pet"], zscore(parts["pet"][6:].reindex(range(60))))
    assert_allclose(cohort.sample.covariates[:, 0], zscore(table.age))


def test_a_donor_that_repeats_in_obs_is_refused(table):
    data = annotated(table.iloc[:, :6], donor_id=pd.Series(np.arange(60) // 3))
    for id in (None, "donor_id"):
        with pytest.raises(InputError, match="repeated ids"):
            read_study(data, GLOBS, id=id)
