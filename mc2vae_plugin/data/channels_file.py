"""The channels file: which columns form which channel, and what else is known."""

import json
from pathlib import Path
from typing import Any


def read_channels_file(path: str | Path) -> dict[str, Any]:
    """Return the keyword arguments of `discover` that the file holds."""
    return dict(json.loads(Path(path).read_bytes()))
