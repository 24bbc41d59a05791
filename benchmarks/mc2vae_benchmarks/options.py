"""Options that several subcommands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

out = click.option(
    "--out", metavar="DIR", type=PATH, default="benchmark-results", show_default=True
)
jobs = click.option(
    "--jobs", metavar="N", type=int, default=-1, help="Runs at once (default: a core each)."
)
pages = click.option(
    "--page",
    "pages",
    metavar="FILE.md",
    type=PATH,
    multiple=True,
    help="Also fill this page's marked regions with the results.",
)
seeds = click.option("--seeds", metavar="N", type=click.IntRange(1), default=5, show_default=True)
