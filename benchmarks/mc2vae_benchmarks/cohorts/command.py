"""`mc2vae-bench cohorts`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mc2vae_benchmarks import options


@click.command(short_help="Count right and wrong arrows in public cohorts and trials.")
@click.argument("catalogue", metavar="FILE.toml", type=options.PATH)
@click.option(
    "--rdatasets",
    metavar="DIR",
    type=options.PATH,
    required=True,
    help="The csv folder of the Rdatasets collection.",
)
@options.out
@options.pages
def cohorts(catalogue: Path, rdatasets: Path, out: Path, pages: Sequence[Path]) -> None:
    """Run MC²VAE and its peers on the studies in FILE.toml, and check each arrow against time.

    It takes about a minute on one core.
    """
    from mc2vae_benchmarks.cohorts.arrows import count_arrows
    from mc2vae_benchmarks.reporting.outputs import publish

    publish([partial(count_arrows, catalogue, rdatasets)], out, pages)
