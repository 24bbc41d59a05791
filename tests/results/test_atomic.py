import os
import subprocess
import sys

import pytest

from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.errors import InputError


def test_a_finished_write_replaces_the_file_and_keeps_its_permissions(tmp_path):
    target = tmp_path / "private"
    target.write_text("old")
    target.chmod(0o600)
    with atomic_path(target) as draft:
        draft.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [target]


def test_an_interrupt_leaves_the_earlier_file_and_no_litter(tmp_path):
    target = tmp_path / "edges.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_missing_folders_are_made(tmp_path):
    with atomic_path(tmp_path / "a" / "b.png") as draft:
        assert draft.suffix == ".png"
        draft.write_text("x")
    assert (tmp_path / "a" / "b.png").read_text() == "x"


def test_an_impossible_place_is_named(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="Cannot write"), atomic_path(path):
            pass


def test_a_write_clears_what_a_killed_process_left_and_nothing_else(tmp_path):
    code = (
        "import os, sys; from mc2vae_plugin.atomic import atomic_path\n"
        "with atomic_path(sys.argv[1]) as draft: draft.write_text('latents'); os._exit(0)"
    )
    others = [".mc2vae-notes", ".mc2vae-draft-00000000-1-new", ".mc2vae-draft-00000000-1-old"]
    with atomic_path(tmp_path / "busy") as busy:
        busy.write_text("")
        subprocess.run([sys.executable, "-c", code, tmp_path / "killed"], check=True)
        assert len(list(tmp_path.iterdir())) == 2
        for name in others:
            (tmp_path / name).mkdir()
        for name in others[::2]:
            os.utime(tmp_path / name, (0, 0))
        with atomic_path(tmp_path / "next") as draft:
            draft.write_text("")
    assert {path.name for path in tmp_path.iterdir()} == {"busy", "next", *others[:2]}
