"""Write a file whole or not at all."""

import os
import re
import shutil
import socket
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mc2vae_plugin.errors import InputError

#: A draft's folder is named after the machine and the process that write it.
_DRAFT = re.compile(r"\.mc2vae-draft-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-\w+")
_DAY = 24 * 3600


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with `path`'s name, and move it to `path` if the block succeeds.

    Missing folders are created. An earlier file survives a failure or an interrupt, and passes
    its permissions on to its replacement.
    """
    target = Path(path).expanduser().resolve()
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(target.parent)
        prefix = f".mc2vae-draft-{_host()}-{os.getpid()}-"
        # Beside the target, as a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {path}: {reason}. Choose another place.") from error


def _clear_abandoned(folder: Path) -> None:
    """Delete the drafts of killed processes, which may hold subjects' values.

    Whether another machine's process lives cannot be known, so its draft is given a day.
    """
    for path in folder.glob(".mc2vae-draft-*"):
        if (name := _DRAFT.fullmatch(path.name)) is None:
            continue
        import psutil

        with suppress(OSError):
            dead = name["host"] == _host() and not psutil.pid_exists(int(name["pid"]))
            if dead or time.time() - path.stat().st_mtime > _DAY:
                shutil.rmtree(path)


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
