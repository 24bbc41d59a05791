"""Arguments and flags that several commands share, and how their text becomes values."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from mc2vae_plugin.errors import InputError

# The readers say what is wrong with a path, in the same words as they do in Python.
PATH = click.Path(path_type=Path, readable=False)

data_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
saved_result = click.argument("saved", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
result_folder = click.option(
    "--out",
    metavar="DIR",
    type=PATH,
    help="Write the edges, latents, graph, report and saved result to this folder.",
)


def data_in(files: Sequence[Path]) -> Path | list[Path]:
    """Return FILE... as the `data` of `discover`: one table, or several to be joined."""
    return files[0] if len(files) == 1 else list(files)


def split_names(values: Iterable[str]) -> list[str]:
    """Return the items of a repeatable flag, each use of which may list several: `a,b`."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def assignments(values: Iterable[str], flag: str, read: Callable[[str], Any]) -> dict[str, Any]:
    """Read `NAME=VALUE` pairs. The name may itself hold `=`."""
    pairs: dict[str, Any] = {}
    for text in values:
        name, _, value = text.rpartition("=")
        if not name or not value:
            raise InputError(f"{flag} takes NAME=VALUE, but got {text!r}.")
        if name in pairs:
            raise InputError(f"{flag} names {name!r} twice. Keep one of them.")
        pairs[name] = read(value)
    return pairs


def for_all_or_by_channel(values: Sequence[str], flag: str) -> Any:
    """Read one value for all channels, or `CHANNEL=VALUE` pairs; None if there is neither."""
    if len(values) == 1 and "=" not in values[0]:
        return number_or_text(values[0])
    return assignments(values, flag, number_or_text) or None


def number_or_text(text: str) -> int | float | str:
    """Return what the user would have typed in Python."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text
