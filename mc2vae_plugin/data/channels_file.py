"""The channels file: which columns form which channel, and what else is known."""

import json
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.files import read_text
from mc2vae_plugin.spelling import fold, suggestion

_KNOWLEDGE = ("tiers", "required", "forbidden", "randomised")
#: Each key's types, of which the first is named in messages. `discover` checks the values.
_SHAPES: dict[str, tuple[type, ...]] = {
    "channels": (dict, str),
    "missing": (list, dict, str, int, float),
    **dict.fromkeys(("column_types", "knowledge", "targets", "anchors", "reliability"), (dict,)),
    **dict.fromkeys(("groups", "sample_weight", "time", "conditions"), (str,)),
    **dict.fromkeys(("tiers", "required", "forbidden"), (list,)),
    **dict.fromkeys(("covariates", "randomised"), (list, str)),
    **dict.fromkeys(("id", "method", "latents", "decoder", "device", "summary"), (object,)),
    **dict.fromkeys(("seed", "bootstrap", "n_jobs"), (object,)),
}
_SHAPE_NAMES: dict[type, str] = {list: "a list", str: "a name", dict: "a mapping from names"}
#: Among other channels in a bare mapping, these are channels too.
_PLAIN_WORDS = {"groups", "time", "conditions", "targets", "anchors", "reliability"}


def read_channels_file(path: str | Path) -> dict[str, Any]:
    """Return the keyword arguments of `discover` that a JSON or TOML file holds.

    `knowledge` is a plain dict of `tiers`, `required`, `forbidden` and `randomised`. What the
    file leaves out or leaves empty is absent.
    """
    where = f"channels file {str(path)!r}"
    try:
        text, toml = read_text(Path(path).expanduser()), Path(path).suffix.lower() == ".toml"
        content = tomllib.loads(text) if toml else json.loads(text, object_pairs_hook=_unrepeated)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the {where}: {str(error).rstrip('.')}.") from error
    if not isinstance(content, dict) or content in ({}, {"channels": {}}):
        raise InputError(f'The {where} must look like {{"channels": {{"name": ["column"]}}}}.')
    keys = set(map(_key, content))
    has_settings = keys <= _SHAPES.keys() or bool(keys & (_SHAPES.keys() - _PLAIN_WORDS))
    if not has_settings and all(isinstance(value, list | str) for value in content.values()):
        return {"channels": content}
    settings = _checked(content, tuple(_SHAPES), where)
    knowledge = _checked(settings.pop("knowledge", {}), _KNOWLEDGE, where)
    if twice := sorted(settings.keys() & knowledge):
        raise InputError(f"The {where} gives {twice[0]!r} twice. Keep one.")
    knowledge |= {key: settings.pop(key) for key in _KNOWLEDGE if key in settings}
    if isinstance(settings.get("covariates"), str):
        settings["covariates"] = [settings["covariates"]]
    return settings | ({"knowledge": knowledge} if knowledge else {})


def _key(spelling: str) -> str:
    return fold(spelling).replace("-", "_")


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, n in Counter(key.strip() for key, _ in pairs).items() if n > 1]:
        raise ValueError(f"{twice[0]!r} appears twice")
    return {key.strip(): value for key, value in pairs}


def _checked(content: dict[str, Any], allowed: tuple[str, ...], where: str) -> dict[str, Any]:
    settings = {_key(spelling): value for spelling, value in content.items()}
    for key, value in settings.items():
        if key not in allowed:
            raise InputError(f"The {where} has an unknown key {key!r}. {suggestion(key, allowed)}")
        if value not in (None, [], {}) and not isinstance(value, _SHAPES[key]):
            shape = _SHAPE_NAMES[_SHAPES[key][0]]
            raise InputError(f"In the {where}, {key!r} must be {shape}, not {value!r:.60}.")
    return {key: value for key, value in settings.items() if value not in (None, [], {})}
