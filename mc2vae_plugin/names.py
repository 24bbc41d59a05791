"""Match the names that users type to the labels in their tables."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from mc2vae_plugin.spelling import fold


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names, for a message."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


class Names:
    """Finds labels by exact name, else by folded name, else by glob pattern."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self._labels = labels

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(str, self._labels))

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self._texts)

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return _positions(map(_loose, self._texts))

    def find(self, name: object) -> list[int]:
        """Return the positions of the labels that have this name."""
        return self._exact.get(str(name)) or self._folded.get(_loose(name), [])

    def finds_any(self, wanted: Iterable[object]) -> bool:
        """Say whether any of these names or patterns matches a label."""
        return any(self.find(name) or self.glob(name) for name in wanted)

    def glob(self, pattern: object) -> list[int]:
        """Return the positions of the labels that match this pattern."""
        if not isinstance(pattern, str) or not re.search(r"[*?\[]", pattern):
            return []
        exact = [j for j, text in enumerate(self._texts) if fnmatch.fnmatchcase(text, pattern)]
        # "mri_*" takes MRI_left too, but "A*" beside A1 and A2 must not take age.
        if exact and ("_" not in pattern or len(self._folded) < len(self._exact)):
            return exact
        loose = re.compile(fnmatch.translate(fold(pattern).replace(" ", "_")))
        return sorted({*exact, *(j for j, t in enumerate(self._texts) if loose.match(_loose(t)))})


def _loose(name: object) -> str:
    return fold(name).replace(" ", "_")


def _positions(texts: Iterable[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for j, text in enumerate(texts):
        positions[text].append(j)
    return dict(positions)
