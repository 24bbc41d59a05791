"""Write a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mc2vae_plugin.errors import InputError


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
        # Beside the target, as a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(prefix=".mc2vae-", dir=target.parent) as folder:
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
