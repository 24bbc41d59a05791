"""The channels file: which columns form which channel, and what else is known."""

import json
import tomllib
from pathlib import Path
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.text import read_text
from mc2vae_plugin.spelling import fold, suggestion

_KNOWLEDGE = ("tiers", "required", "forbidden", "randomised")
_SHAPES: dict[str, tuple[type, ...]] = {
    "channels": (dict, str),
    "covariates": (list, str),
    "missing": (list, dict, str, int, float),
    **dict.fromkeys(("column_types", "knowledge", "targets", "anchors", "reliability"), (dict,)),
    **dict.fromkeys(("groups", "sample_weight", "time", "conditions"), (str,)),
    **dict.fromkeys(_KNOWLEDGE, (list,)),
    "randomised": (list, str),
    # Passed on as they are, for `discover` to check.
    **dict.fromkeys(("id", "method", "latents", "decoder", "device", "summary"), (object,)),
    **dict.fromkeys(("seed", "bootstrap", "n_jobs"), (object,)),
}
_SHAPE_NAMES: dict[type, str] = {
    list: "a list",
    str: "a column's name",
    dict: "a mapping from names",
}
#: Among other channels in a bare mapping, these are channels too.
_PLAIN_WORDS = {"groups", "time", "conditions", "targets", "anchors", "reliability"}


def read_channels_file(path: str | Path) -> dict[str, Any]:
    """Return the keyword arguments of `discover` that a JSON or TOML file holds.

    `knowledge` is a plain dict of `tiers`, `required`, `forbidden` and `randomised`. What the
    file leaves out or leaves empty is absent.
    """
    where = f"channels file {str(path)!r}"
    content = _parse(Path(path).expanduser(), where)
    if not isinstance(content, dict):
        raise InputError(f'The {where} must look like {{"channels": {{"name": ["column"]}}}}.')
    keys = set(map(_key, content))
    has_settings = keys <= _SHAPES.keys() or bool(keys & (_SHAPES.keys() - _PLAIN_WORDS))
    if not has_settings and all(isinstance(value, list | str) for value in content.values()):
        content = {"channels": content}
    if not content or content == {"channels": {}}:
        raise InputError(f"The {where} is empty. List each channel's columns in it.")
    settings = _checked(content, tuple(_SHAPES), where)
    knowledge = _checked(settings.pop("knowledge", {}), _KNOWLEDGE, where)
    for key in _KNOWLEDGE:
        if key in settings and key in knowledge:
            raise InputError(f"The {where} gives {key!r} twice. Keep one.")
        if key in settings:
            knowledge[key] = settings.pop(key)
    if isinstance(settings.get("covariates"), str):
        settings["covariates"] = [settings["covariates"]]
    return settings | ({"knowledge": knowledge} if knowledge else {})


def _key(spelling: str) -> str:
    return fold(spelling).replace("-", "_")


def _parse(path: Path, where: str) -> Any:
    try:
        text = read_text(path)
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (OSError, ValueError, RecursionError) as error:
        reason = str(error).rstrip(".")
        raise InputError(f"Cannot read the {where}: {reason}. Correct it and retry.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key.strip() in content:
            raise ValueError(f"{key!r} appears twice")
        content[key.strip()] = value
    return content


def _checked(content: dict[str, Any], allowed: tuple[str, ...], where: str) -> dict[str, Any]:
    settings = {}
    for spelling, value in content.items():
        key = _key(spelling)
        if key not in allowed:
            raise InputError(f"The {where} has an unknown key {key!r}. {suggestion(key, allowed)}")
        if value is None or value in ([], {}):
            continue
        if not isinstance(value, _SHAPES[key]):
            shape = _SHAPE_NAMES[_SHAPES[key][0]]
            raise InputError(f"In the {where}, {key!r} must be {shape}, not {value!r:.60}.")
        settings[key] = value
    return settings
