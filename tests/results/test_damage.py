"""However a saved result is damaged, `load` succeeds or raises `InputError`, in little memory."""

import io
import json
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from mc2vae_plugin import InputError, load
from mc2vae_plugin.results import archive

ODD_VALUES = [None, -1, 30_000, 10**30, float("inf"), "text", [], {}, [[1]], {"$npy": "arrays/x"}]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit"
    load(Path(__file__).with_name("format-1") / "linear.mc2vae").save(path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(members, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_changed_bytes_are_refused_or_change_nothing(whole, tmp_path):
    rng, content, expected = np.random.default_rng(0), whole.read_bytes(), load(whole)
    directory = content.index(b"PK\x01\x02")  # which no checksum covers
    for start in [0, directory] * 40:
        changed = bytearray(content)
        changed[rng.integers(start, len(content))] ^= 1 << rng.integers(8)
        (tmp_path / "fit").write_bytes(changed)
        with suppress(InputError):
            result = load(tmp_path / "fit")
            assert repr(result) == repr(expected) and result.latents.equals(expected.latents)


def test_a_renamed_array_is_missed_at_once(whole, tmp_path):
    members = members_of(whole)
    for name in list(members)[:-1:7]:
        with pytest.raises(InputError, match="damaged"):
            load(
                zipped({key.replace(name, "x"): x for key, x in members.items()}, tmp_path / "fit")
            )


def test_any_value_may_be_replaced_by_an_odd_one(whole, tmp_path):
    rng, members, refused = np.random.default_rng(0), members_of(whole), 0
    for _ in range(80):
        document = value = json.loads(members["result.json"])
        while (
            isinstance(value, dict | list) and value and (value is document or rng.random() < 0.8)
        ):
            parent, keys = value, list(value) if isinstance(value, dict) else range(len(value))
            key = keys[rng.integers(len(keys))]
            value = parent[key]
        parent[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        try:
            load(zipped(members | {"result.json": json.dumps(document)}, tmp_path / "fit"))
        except InputError:
            refused += 1
    assert refused > 30


def test_a_model_larger_than_its_weights_is_refused_before_it_is_built(whole, tmp_path):
    members = members_of(whole)
    document = json.loads(members["result.json"])
    document["fit"]["model"]["layer"]["config"]["sizes"] = [2000, 1, 1]
    with pytest.raises(InputError, match="damaged") as raised:
        load(zipped(members | {"result.json": json.dumps(document)}, tmp_path / "fit"))
    assert "larger than its saved weights" in str(raised.value.__cause__)


@pytest.mark.parametrize("filled", [False, True], ids=["a false header", "compressed zeros"])
def test_a_small_file_cannot_claim_much_memory(whole, tmp_path, filled):
    array = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2_000_000,)}
    np.lib.format.write_array_header_1_0(array, header)
    members = members_of(whole) | {"arrays/0.npy": array.getvalue() + bytes(16_000_000 * filled)}
    path = zipped(members, tmp_path / "fit")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_a_document_that_compresses_very_well_can_still_be_read(tmp_path):
    archive.write_archive(tmp_path / "file", {"names": "x" * 3_000_000})
    assert len(archive.read_archive(tmp_path / "file")["names"]) == 3_000_000
