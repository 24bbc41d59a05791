"""How every command runs: a quick start, and one message if it ends on an error of ours."""

import atexit
import gc
import io
import re
import sys
from typing import Any

import click

from mc2vae_plugin.errors import FitError, InputError, MissingExtraError, NotIdentifiedError
from mc2vae_plugin.text import printable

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
            return super().invoke(ctx)
        except (InputError, MissingExtraError, FitError) as error:
            message = "\n".join(map(printable, _in_flags(str(error)).splitlines()))
            if isinstance(error, NotIdentifiedError):
                message += " `mc2vae discover` takes such knowledge as --require or --tier."
            click.echo(f"Error: {message}", err=True)
            ctx.exit(1 if isinstance(error, FitError) else 2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet


def _in_flags(message: str) -> str:
    return _ADVICE.sub(lambda found: _FLAGS.get(found[0], found[0]), message)
