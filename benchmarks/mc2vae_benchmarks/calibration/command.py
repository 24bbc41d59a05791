"""`mc2vae-bench calibration`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mc2vae_benchmarks import options


@click.command(short_help="Measure intervals, checks, support and imputation.")
@click.option(
    "--seeds",
    metavar="N",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    help="Studies a row. Slow rows take a share of them.",
)
@options.out
@options.pages
def calibration(seeds: int, out: Path, pages: Sequence[Path]) -> None:
    """Compare what results say about themselves with the truth of simulated studies.

    It takes under three minutes on one core.
    """
    from mc2vae_benchmarks.calibration import checks, effects, imputation, independence, support
    from mc2vae_benchmarks.reporting.outputs import publish

    experiments = (
        effects.coverage,
        effects.shrinkage,
        effects.curves,
        checks.alarms,
        checks.contested,
        support.support,
        imputation.imputation,
        independence.independence,
    )
    publish([partial(experiment, seeds) for experiment in experiments], out, pages)
