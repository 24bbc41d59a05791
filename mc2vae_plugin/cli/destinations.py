"""Where a command writes, checked before the work starts."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from mc2vae_plugin.errors import InputError

#: What `--out DIR` holds.
RESULT_FILES = (
    "edges.csv",
    "pairs.csv",
    "latents.csv",
    "columns.csv",
    "graph.json",
    "graph.graphml",
    "graph.dot",
    "graph.dagitty",
    "graph.png",
    "graph.svg",
    "report.html",
    "result.mc2vae",
)
#: The result's tables that it also holds, each as a CSV file, if the design gives them.
DESIGN_TABLES = {
    "lagged_edges": "time",
    "edges_by_condition": "conditions",
    "condition_targets": "conditions",
}


def result_paths(folder: Path | None) -> list[Path]:
    """Return the files that a result's folder may hold; none without a folder."""
    names = *RESULT_FILES, *(f"{table}.csv" for table in DESIGN_TABLES)
    return [folder / name for name in names] if folder else []


def check(paths: Iterable[Path], inputs: Sequence[str | Path]) -> None:
    """Refuse a path that cannot be written or that is one of `inputs`. Create nothing."""
    sources = [Path(source).expanduser() for source in inputs]
    for path in paths:
        try:
            _check_one(path, [source for source in sources if os.access(source, os.F_OK)])
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Choose another place."
            ) from error


def _check_one(path: Path, sources: Sequence[Path]) -> None:
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    for source in sources:
        if target.exists() and target.samefile(source):
            raise InputError(f"Writing {path} would replace the input {source}. Write elsewhere.")
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is a file. Name a folder.")
    tempfile.TemporaryFile(dir=folder).close()
