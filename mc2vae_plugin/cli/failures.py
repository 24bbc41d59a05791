"""How every command runs: a quick start, a clean end, and one message on an error of ours."""

import atexit
import errno
import gc
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click

from mc2vae_plugin.errors import FitError, InputError, MissingExtraError, NotIdentifiedError
from mc2vae_plugin.text import printable

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)
_ONE_FILE_EACH = "Give one file a channel, named after it"
#: What the library's messages advise in Python's terms, and the same for the command.
_FLAGS = {
    "id=": "--id",
    "channels=": "--channels",
    "missing=": "--missing",
    "column_types=": "--type",
    "column_types gives": "--type gives",
    "column_types names": "--type names",
    "decoder=": "--decoder",
    **{
        f"{name}=": f"--{name.replace('_', '-')}"
        for name in ("groups", "sample_weight", "time", "conditions", "targets")
    },
    "anchors=": "--anchors",
    "reliability=": "--reliability",
    "n_jobs, unless": "--jobs, unless",
    "result.save(path)": "--save",
    "the option labels=": "labels, which only Python can pass",
    "with an index or with id=": "with --id",
    "Give the tables the same index, or name their": "Name the files'",
    "Pass a mapping from channel names to data": _ONE_FILE_EACH,
    "Pass a mapping from the model's channel names to data": _ONE_FILE_EACH,
}
# Quoted text is matched too, so that a user's own names are passed over.
_ADVICE = re.compile(r"(?<!\w)(?:'[^']*'|\"[^\"]*\"|" + "|".join(map(re.escape, _FLAGS)) + ")")


class Program(click.Group):
    """A group of commands that exits 2 on bad input and 1 on a fit that could not finish."""

    def main(self, *args: Any, **keywords: Any) -> Any:
        with _unwinding_on_sigterm(), _open_streams():
            return super().main(*args, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # names outside the locale
        # Importing torch and SciPy makes objects that last as long as the process. Sweeping
        # them again and again for garbage, and once more at exit, would take a third of a run.
        thresholds = gc.get_threshold()
        gc.set_threshold(*thresholds[:2], 1000)
        ctx.call_on_close(lambda: gc.set_threshold(*thresholds))
        atexit.register(gc.freeze)
        try:
            answer = super().invoke(ctx)
            sys.stdout.flush()  # here, where click handles a closed pipe
            return answer
        except (InputError, MissingExtraError, FitError) as error:
            message = "\n".join(map(printable, _in_flags(str(error)).splitlines()))
            if isinstance(error, NotIdentifiedError):
                message += " `mc2vae discover` takes such knowledge as --require or --tier."
            click.echo(f"Error: {message}", err=True)
            ctx.exit(1 if isinstance(error, FitError) else 2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM skips every `finally`, and so leaves drafts and workers behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _open_streams() -> Iterator[None]:
    """Discard what goes to a closed stream, and end with one message if a stream is full."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is None:
                stack.enter_context(redirect(stack.enter_context(Path(os.devnull).open("w"))))
        try:
            yield
        except OSError as error:
            if error.filename or error.errno not in _CANNOT_WRITE:
                raise
            with suppress(OSError):
                click.echo(f"Error: Cannot write the output: {error.strerror}.", err=True)
            with suppress(OSError):
                sys.stdout.close()  # or Python would try its buffer again at exit
            sys.exit(1)


def _in_flags(message: str) -> str:
    return _ADVICE.sub(lambda found: _FLAGS.get(found[0], found[0]), message)
