"""How a command ends on one of our own errors: one message, and no traceback."""

import io
import sys
from typing import Any

import click

from mc2vae_plugin.errors import FitError, InputError, MissingExtraError
from mc2vae_plugin.presentation.text import printable


class Program(click.Group):
    """A group of commands that exits 2 on bad input and 1 on a fit that could not finish."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # names outside the locale
        try:
            return super().invoke(ctx)
        except (InputError, MissingExtraError, FitError) as error:
            lines = map(printable, str(error).splitlines())
            click.echo("Error: " + "\n".join(lines), err=True)
            ctx.exit(1 if isinstance(error, FitError) else 2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet
