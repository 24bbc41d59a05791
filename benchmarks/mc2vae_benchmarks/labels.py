"""A method or scenario with its settings, written `name:key=value:key=value`."""

import json
import re
from dataclasses import dataclass
from typing import Any

_SETTING = re.compile(r":\s*(\w+)\s*=")


@dataclass(frozen=True)
class Label:
    name: str
    settings: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Label":
        """Split `text`. A colon with no `key=` after it stays in the name, as in a Windows path."""
        name, *rest = _SETTING.split(text)
        pairs = zip(rest[::2], rest[1::2], strict=True)
        return cls(name.strip(), {key: _value(value.strip()) for key, value in pairs})

    def __str__(self) -> str:
        """The one spelling under which results are saved."""
        settings = sorted(self.settings.items())
        return self.name + "".join(f":{key}={value}" for key, value in settings)


def _value(text: str) -> Any:
    """Read a number or a truth value; anything else is a word."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except json.JSONDecodeError:
        return text
