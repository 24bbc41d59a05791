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
