"""Printing a result. Everything goes through `Text`, so that rich reads no name as markup."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.status import Status
from rich.table import Table
from rich.text import Text

from mc2vae_plugin.presentation import design, export, narrative, tables
from mc2vae_plugin.text import printable

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result

#: A file or a pipe has no width, and a name folded over two lines cannot be searched for.
LOG_WIDTH = 240
MOST_COLUMNS = 9


class Screen:
    """Headed sections of tables and sentences."""

    def __init__(self, stderr: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        self._console = Console(file=stream, width=None if stream.isatty() else LOG_WIDTH)

    def line(self, text: str = "", style: str = "") -> None:
        """Print text as it stands, for the terminal to wrap."""
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def busy(self, text: str) -> Status:
        """Return a context that shows a spinner on a terminal, and nothing elsewhere."""
        return self._console.status(Text(text))

    def heading(self, text: str) -> None:
        """Start a section."""
        self.line()
        self.line(text, "bold")

    def table(self, title: str, data: tables.TextTable) -> None:
        """Print a section that holds one table, unless the table is empty."""
        if not data:
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for heading, numeric in zip(data.headings, data.numeric, strict=True):
            table.add_column(Text(heading), justify="right" if numeric else "left", overflow="fold")
        for row in data.rows:
            table.add_row(*map(Text, row))
        self.heading(title)
        self._console.print(Padding.indent(table, 2))

    def bullets(self, items: Sequence[str], style: str = "") -> None:
        """Print sentences as a list."""
        for item in items:
            grid = Table.grid(padding=(0, 1))
            grid.add_column()
            grid.add_column(overflow="fold")
            grid.add_row(Text("  -"), Text(item, style))
            self._console.print(grid)


def print_result(result: "Result", as_json: bool, written: Sequence[Path]) -> None:
    """Print the result. With `as_json`, stdout holds only that, and the rest goes to stderr."""
    screen = Screen(stderr=as_json)
    if as_json:
        click.echo(export.to_json(result), nl=False)
    else:
        screen.line(tables.headline(result), "bold")
        for line in design.statements(result):
            screen.line(line)
    warnings = tables.sentences(result.diagnostics.messages)
    if warnings:
        screen.heading("Read these before you rely on the graph")
        screen.bullets(warnings, "yellow")
    if not as_json:
        print_edges(screen, result, "Edges")
        _print_details(screen, result)
    if notes := tables.notes(result):
        screen.heading("Notes")
        screen.bullets(notes)
    if not as_json:
        screen.heading("Checks")
        verdict = "The warnings are at the top." if warnings else "No check raised a warning."
        screen.bullets([verdict, tables.graph_fit(result)])
    for path in written:
        screen.heading(f"Wrote {path}")


def print_edges(screen: Screen, result: "Result", title: str) -> None:
    """Print the edges, the hidden causes, and what their marks and numbers mean."""
    edges = tables.edges_table(result, ascii=True)
    screen.table(title, edges)
    screen.table("Lagged edges", design.lagged_table(result))
    if hidden := tables.hidden_sentences(result):
        screen.heading("Hidden causes")
        screen.bullets(hidden)
    if key := tables.sentences(
        filter(None, [tables.supports_key(edges), *narrative.key_to_edges(result)])
    ):
        screen.line()
        screen.bullets(key, "dim")


def _print_details(screen: Screen, result: "Result") -> None:
    screen.table("Near misses", tables.near_misses_table(result))
    screen.table("Edges by condition", design.conditions_table(result))
    screen.table("Where the conditions act", design.targets_table(result))
    screen.table("Channels", tables.channels_table(result))
    covariates = tables.covariates_table(result)
    if len(covariates.headings) <= MOST_COLUMNS:
        screen.table("Effects of covariates", covariates)
    else:
        screen.heading("The effects of covariates are too many to print; the report has them.")
    screen.table("Columns", tables.treatments_table(result))
