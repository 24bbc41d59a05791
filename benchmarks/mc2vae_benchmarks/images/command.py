"""`mc2vae-bench images`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mc2vae_benchmarks import options

_PARTS = ("warped", "mixed", "pendulum")


@click.command(short_help="Measure neural channels and CausalVAE.")
@click.option("--part", "parts", type=click.Choice(_PARTS), multiple=True, help="Default: all.")
@options.seeds
@options.out
@options.pages
def images(parts: Sequence[str], seeds: int, out: Path, pages: Sequence[Path]) -> None:
    """Measure neural channels on curved columns and on images, and CausalVAE on the pendulum.

    It takes a few minutes.
    """
    from mc2vae_benchmarks.images import channels, counterfactuals
    from mc2vae_benchmarks.reporting.outputs import publish

    known = (channels.warped, channels.mixed, counterfactuals.pendulum)
    chosen = [partial(known[_PARTS.index(part)], seeds) for part in parts or _PARTS]
    publish(chosen, out, pages)
