"""Say why the first fit after an install is slow."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def announced() -> Iterator[None]:
    """On a terminal, print one line if Numba starts to compile. Cached code prints nothing."""
    if not sys.stderr.isatty():
        yield
        return
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]  # Numba has no types
        said = False

        def on_start(self, event: object) -> None:
            if not self.said:
                click.echo("Compiling, which only the first run after an install does.", err=True)
            self.said = True

        def on_end(self, event: object) -> None:
            """Nothing is left to say."""

    with event.install_listener("numba:compile", Notice()):
        yield
