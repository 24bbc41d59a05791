"""`mc2vae-bench targets`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mc2vae_benchmarks import options

_SEEDS, _QUICK_SEEDS = 20, 3


@click.command(short_help="Print accuracy beside its targets.")
@click.option("--data", metavar="DIR", type=options.PATH, help="The folder of real data sets.")
@click.option(
    "--sections",
    metavar="A,B",
    default="",
    help="Only some of: real, cycles, designs, rough, calibration, textbook.",
)
@click.option("--quick", is_flag=True, help="Few seeds, no peers and no slow families.")
@click.option(
    "--seeds",
    metavar="N",
    type=click.IntRange(2),
    help=f"Studies a family (default {_SEEDS}, or {_QUICK_SEEDS} with --quick).",
)
@click.option(
    "--first-seed", metavar="N", type=click.IntRange(0), default=0, help="Where the seeds start."
)
@click.option(
    "--method", default="mc2vae", help="The method to judge, with any options: mc2vae:bootstrap=0."
)
@options.jobs
@options.out
@options.pages
def targets(
    data: Path | None,
    sections: str,
    quick: bool,
    seeds: int | None,
    first_seed: int,
    method: str,
    jobs: int,
    out: Path,
    pages: Sequence[Path],
) -> None:
    """Measure right and wrong arrows, agreement and calibration, and judge each by its target.

    Runs are saved in the folder `targets` of --out, and repeated only if they failed or the code
    has changed.
    """
    from mc2vae_benchmarks.grid.plan import checked_method
    from mc2vae_benchmarks.targets.protocol import AccuracyProtocol
    from mc2vae_benchmarks.targets.sections import measure_targets

    count = seeds or (_QUICK_SEEDS if quick else _SEEDS)
    protocol = AccuracyProtocol(
        checked_method(method), range(first_seed, first_seed + count), data, quick
    )
    measure_targets(protocol, sections.replace(",", " ").split(), out / "targets", pages, jobs)
    click.echo(
        "± is two standard errors, and a target within them is met. Targets are in brackets."
    )
