"""The `mc2vae-bench` command. Each subcommand imports what it needs only when it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import mc2vae_benchmarks
from mc2vae_benchmarks import options
from mc2vae_benchmarks.calibration.command import calibration
from mc2vae_benchmarks.cohorts.command import cohorts
from mc2vae_benchmarks.images.command import images
from mc2vae_benchmarks.paper.command import paper
from mc2vae_benchmarks.targets.command import targets
from mc2vae_plugin.cli.failures import Program
from mc2vae_plugin.errors import InputError


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mc2vae-plugin")
def main() -> None:
    """Compare causal discovery methods on data with a known graph, and time MC²VAE."""


@main.command(short_help="Run methods x scenarios x seeds.")
@click.option("--methods", metavar="A,B", help="Names, with any options: pc,mimbuild:penalty=8.")
@click.option(
    "--scenarios",
    metavar="A,B",
    help="Names or folders, with any settings: noisy,skewed:n=500. `all` is every family.",
)
@click.option("--seeds", metavar="N", type=int, help="Data sets a scenario (default 5).")
@click.option("--first-seed", metavar="N", type=int, help="Where the seeds start (default 0).")
@click.option("--sweep", metavar="KEY=A,B", multiple=True, help="Vary a setting: n=250,1000.")
@click.option("--time-limit", metavar="S", type=float, help="Seconds a run (default 300).")
@click.option(
    "--config", metavar="FILE", type=options.PATH, help="A TOML file of the settings above."
)
@click.option(
    "--data", metavar="DIR", type=options.PATH, help="Also run every scenario folder in DIR."
)
@options.out
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--redo", is_flag=True, help="Replace saved runs that failed or are out of date.")
@options.pages
def run(sweep: Sequence[str], out: Path, **given: Any) -> None:
    """Run every method on every scenario for each seed, and summarise the results.

    Each run is added to DIR/results.csv as it finishes. Repeat the command to resume.
    """
    from mc2vae_benchmarks.reporting.report import show_report

    steps = {key: values.split(",") for key, _, values in (text.partition("=") for text in sweep)}
    if any("" in values for values in steps.values()):
        raise InputError("Write a sweep as a setting and its values: --sweep n=250,1000,4000.")
    show_report(mc2vae_benchmarks.run(out=out, sweep=steps or None, **given))
    click.echo(f"Results, summary and pictures are in {out}")


@main.command(short_help="Summarise saved results again.")
@click.argument("folder", metavar="DIR", type=options.PATH)
@options.pages
def report(folder: Path, pages: Sequence[Path]) -> None:
    """Make the summary and the pictures from everything in DIR/results.csv, running nothing."""
    from mc2vae_benchmarks.grid.store import Store, as_table
    from mc2vae_benchmarks.reporting.report import show_report, write_report

    results = as_table(Store(folder).rows().values())
    if results.empty:
        raise InputError(f"{folder} holds no results. Make them with `mc2vae-bench run --out`.")
    write_report(results, folder, pages)
    show_report(results)


@main.command(short_help="Time every feature beside a peer.")
@click.option("--rows", metavar="A,B", default="", help="Names or patterns: reference,read-*.")
@click.option("--list", "only_list", is_flag=True, help="Print the rows' names and stop.")
@click.option("--data", metavar="DIR", type=options.PATH, help="The folder of real data sets.")
@options.out
@options.pages
def speed(rows: str, only_list: bool, data: Path | None, out: Path, pages: Sequence[Path]) -> None:
    """Time each feature, with its peak memory, beside its fastest peer or a stated floor.

    All rows take minutes, gigabytes of memory and 4 GB in the temporary folder. Keep the
    machine otherwise idle.
    """
    from mc2vae_benchmarks.reporting import tables
    from mc2vae_benchmarks.reporting.pages import read_page
    from mc2vae_benchmarks.speed import runner

    cases = runner.select(rows.replace(",", " ").split(), data)
    if only_list:
        click.echo("\n".join(case.name for case in cases))
        return
    for page in pages:
        read_page(page)
    timings = runner.time_cases(cases, out, data)
    tables.show(runner.as_text(timings), runner.LEGEND)
    for page in pages:
        runner.fill_page(page, timings)


@main.command("list", short_help="List the methods and scenarios.")
def list_names() -> None:
    """List the installed methods and the built-in scenarios."""
    from mc2vae_benchmarks.scenarios import BUILT_IN
    from mc2vae_plugin.registry import available_methods

    click.echo(f"Methods: {', '.join(available_methods())}\nScenarios: {', '.join(BUILT_IN)}")


main.add_command(targets)
main.add_command(cohorts)
main.add_command(calibration)
main.add_command(paper)
main.add_command(images)
