"""`mc2vae-bench paper`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mc2vae_benchmarks import options


@click.command(short_help="Rerun the preprint's experiments.")
@options.seeds
@click.option("--epochs", metavar="N", type=click.IntRange(1), default=500, show_default=True)
@click.option("--jobs", metavar="N", type=click.IntRange(1), help="Default: a core each.")
@options.out
@options.pages
def paper(seeds: int, epochs: int, jobs: int | None, out: Path, pages: Sequence[Path]) -> None:
    """Rerun D1 to D3 on complete and sparse graphs: Table 2, and Figures 3 and 4.

    The preprint's model and its ablation run beside the default method. It takes a few minutes.
    """
    from mc2vae_benchmarks.paper.rerun import rerun
    from mc2vae_benchmarks.reporting.outputs import publish

    publish([lambda: rerun(seeds, epochs, jobs or -1)], out, pages)
