import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import InputError, discover, load
from mc2vae_plugin.results import archive


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.fixture
def saved(funnel, tmp_path):
    funnel[1].save(tmp_path / "fit")
    return tmp_path / "fit"


@pytest.mark.parametrize("method", ["mc2vae", "pc"])
def test_everything_survives_saving(simulate, tmp_path, method):
    study = simulate({"age": {}, "a": {"age": 0.5}, "b": {"a": 0.6}}, n=300, hidden=["age"])
    study.data["b"].iloc[:30] = np.nan
    known = pd.DataFrame({"age": study.latents["age"], "site": list("xyz") * 100})
    known.index = study.data["a"].index
    facts = {"required": [("a", "b")]}
    result = discover(study.data, method=method, covariates=known, knowledge=facts, bootstrap=3)
    result.save(tmp_path / "fit.v2")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.v2"]
    again = load(tmp_path / "fit.v2")
    for name in ("edges", "latents", "near_misses", "columns", "covariate_effects"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(result, name))
    for name in ("channels", "loadings", "gaps", "misfit", "leftover", "hidden_causes"):
        pd.testing.assert_frame_equal(*(getattr(r.diagnostics, name) for r in (again, result)))
    for name in ("request", "graph", "notes", "bootstrap"):
        assert getattr(again, name) == getattr(result, name)
    assert again.diagnostics.graph_fit == result.diagnostics.graph_fit
    assert again.effect("a", "b") == result.effect("a", "b")
    if result.has_model:
        filled = (r.model.impute(study.data, known)["b"] for r in (again, result))
        pd.testing.assert_frame_equal(*filled)


def test_curves_survive_saving(bowl, tmp_path):
    bowl[1].save(tmp_path / "fit")
    assert load(tmp_path / "fit").effect("a", "c") == bowl[1].effect("a", "c")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.Index(["007", "7", "<b>"], name="id"),
        pd.Index([1, "a", 2.5]),
        pd.Index([1, 2, 3], dtype="Int64"),
        pd.CategoricalIndex(["x", "y", "z"]),
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "visit"]),
    ],
)
def test_subject_labels_keep_their_type(index, tmp_path):
    archive.write_archive(tmp_path / "file", {"index": archive.pack_index(index)})
    again = archive.unpack_index(archive.read_archive(tmp_path / "file")["index"])
    assert again.equals(index) and (again.dtype, again.names) == (index.dtype, index.names)


def test_the_file_holds_no_subjects_columns(saved):
    with zipfile.ZipFile(saved) as file:
        arrays = [np.load(file.open(name)) for name in file.namelist() if name.endswith(".npy")]
    assert [array.shape for array in arrays if array.size >= 4000] == [(4000, 4)]


def test_new_data_are_checked_against_the_stored_names(funnel, saved):
    renamed = {**funnel[0].data, "a": funnel[0].data["a"].rename(columns={"a2": "other"})}
    with pytest.raises(InputError, match="a2"):
        load(saved).model.encode(renamed)


def test_a_damaged_or_foreign_file_gets_one_clear_error(saved, tmp_path):
    whole = saved.read_bytes()
    flipped = whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]
    np.savez(tmp_path / "other.npz", x=[1])
    foreign = (tmp_path / "other.npz").read_bytes()
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:-5], flipped, foreign):
        saved.write_bytes(content)
        with pytest.raises(InputError, match="truncated or damaged"):
            load(saved)
    with pytest.raises(InputError, match="Cannot read"):
        load(tmp_path / "absent")


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    def bump(name, content):
        return json.dumps(json.loads(content) | {"version": 99}) if "json" in name else content

    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load(rewritten(saved, tmp_path / "newer", bump))


def test_a_pickled_array_is_refused(saved, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    swapped = rewritten(saved, tmp_path / "x", lambda n, c: pickled.getvalue() if "npy" in n else c)
    with pytest.raises(InputError, match="damaged") as raised:
        load(swapped)
    assert "allow_pickle" in str(raised.value.__cause__)
