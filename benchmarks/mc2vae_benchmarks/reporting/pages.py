"""Fill the marked regions of a Markdown page, and leave its prose alone.

A region runs from `<!-- results: NAME -->` to `<!-- end -->`.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.errors import InputError

_REGION = re.compile(r"^<!-- results: ([\w-]+) -->\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)


def read_page(page: Path) -> str:
    try:
        text = page.read_text(encoding="utf-8")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the page {page}: {error}") from error
    if not _REGION.search(text):
        raise InputError(f"{page} has no lines `<!-- results: NAME -->` and `<!-- end -->`.")
    return text


def fill(page: Path, sections: Mapping[str, Callable[[], str]]) -> None:
    """Rewrite the regions that `sections` names. Others belong to another command."""

    def filled(region: re.Match[str]) -> str:
        if region[1] not in sections:
            return region[0]
        return f"<!-- results: {region[1]} -->\n\n{sections[region[1]]()}\n\n<!-- end -->"

    text = _REGION.sub(filled, read_page(page))
    with atomic_path(page) as path:
        path.write_text(text, encoding="utf-8")
