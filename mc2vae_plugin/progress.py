"""Progress bars for long work."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `steps`, with a bar on stderr if it is a terminal and the work outlasts a second."""
    yield from tqdm(steps, desc=description, total=total, delay=1.0, disable=None, leave=False)
