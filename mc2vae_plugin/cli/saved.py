"""The commands that work on a saved result."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import mc2vae_plugin
from mc2vae_plugin.cli import destinations, flags
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.text import printable

covariates_file = click.option(
    "--covariates", metavar="FILE", type=flags.PATH, help="The covariates, if not in FILE..."
)
channels_out = click.option(
    "--out",
    metavar="FILE.csv|DIR",
    type=flags.PATH,
    help="One table, or a folder for one file a channel. Without it, the table is printed.",
)


@click.command(short_help="Print a saved result.")
@flags.saved_result
@flags.as_json
@flags.result_folder
def show(saved: Path, as_json: bool, out: Path | None) -> None:
    """Print the graph and the checks of the result SAVED."""
    from mc2vae_plugin.cli import terminal, writing

    destinations.check(destinations.result_paths(out), [saved])
    result = mc2vae_plugin.load(saved)
    if out:
        writing.write_result(result, out)
    terminal.print_result(result, as_json, [out] if out else [])


@click.command(short_help="Write a saved result's report.")
@flags.saved_result
@click.option("--out", metavar="FILE", type=flags.PATH, required=True, help="The HTML file.")
def report(saved: Path, out: Path) -> None:
    """Write the result SAVED as one self-contained HTML page."""
    destinations.check([out], [saved])
    mc2vae_plugin.load(saved).report(out)


@click.command(short_help="Estimate one channel's total effect on another.")
@flags.saved_result
@click.argument("cause")
@click.argument("outcome")
@click.option("--between", metavar="A B", nargs=2, help="The two values or levels compared.")
@flags.as_json
def effect(
    saved: Path, cause: str, outcome: str, between: tuple[str, str] | None, as_json: bool
) -> None:
    """Print the total effect of CAUSE on OUTCOME: a latent, or a column in its own units."""
    values = between and (flags.number_or_text(between[0]), flags.number_or_text(between[1]))
    found = mc2vae_plugin.load(saved).effect(cause, outcome, between=values)
    if not as_json:
        click.echo(printable(found))
        return
    numbers = {"estimate": found.estimate, "low": found.low, "high": found.high}
    known = {name: float(x) if math.isfinite(x) else None for name, x in numbers.items()}
    click.echo(json.dumps(vars(found) | known, indent=2))


@click.command(short_help="Score subjects on a saved result's latents.")
@flags.saved_result
@flags.data_files
@covariates_file
@click.option("--out", metavar="FILE", type=flags.PATH, help="A CSV file. Default: print it.")
def encode(saved: Path, files: Sequence[Path], covariates: Path | None, out: Path | None) -> None:
    """Give the latents of the subjects in FILE..., by the model in SAVED."""
    from mc2vae_plugin.cli import writing

    destinations.check([out] if out else [], _inputs(saved, files, covariates))
    model = mc2vae_plugin.load(saved).model
    writing.write_table(model.encode(flags.data_in(files), covariates=covariates), out)


@click.command(short_help="Fill gaps with a saved result.")
@flags.saved_result
@flags.data_files
@covariates_file
@channels_out
def impute(**places: Any) -> None:
    """Fill the gaps in FILE..., by the model in SAVED. Observed values stay as they are."""
    _answer("impute", "imputed", {}, **places)


@click.command(short_help="Ask what subjects would have shown under an intervention.")
@flags.saved_result
@flags.data_files
@click.option("--do", metavar="CHANNEL=X", multiple=True, help="Set a latent, or a level.")
@click.option("--shift", metavar="CHANNEL=X", multiple=True, help="Add X to a latent.")
@covariates_file
@channels_out
def counterfactual(do: Sequence[str], shift: Sequence[str], **places: Any) -> None:
    """Give the values that the subjects in FILE... would have had, by the model in SAVED.

    X is in latent standard deviations, and the answer is in the units of FILE...
    """
    changes = flags.assignments(do, "--do", _number_or_level)
    for name, by in flags.assignments(shift, "--shift", _number).items():
        if name in changes:
            raise InputError(f"Both --do and --shift name {name!r}. Keep one of them.")
        changes[name] = mc2vae_plugin.Shift(by)
    if not changes:
        raise InputError("Name an intervention, such as --do amyloid=-1 or --shift amyloid=-1.")
    _answer("counterfactual", "counterfactual", {"do": changes}, **places)


def _answer(
    query: str,
    label: str,
    options: dict[str, Any],
    saved: Path,
    files: Sequence[Path],
    covariates: Path | None,
    out: Path | None,
) -> None:
    """Put one of the model's queries to the subjects in `files`, and write every channel."""
    from mc2vae_plugin.cli import writing

    result = mc2vae_plugin.load(saved)
    paths = writing.channel_paths(result, out, label)
    destinations.check(paths, _inputs(saved, files, covariates))
    channels = getattr(result.model, query)(flags.data_in(files), covariates=covariates, **options)
    writing.write_channels(channels, out, paths)


def _inputs(saved: Path, files: Sequence[Path], covariates: Path | None) -> list[Path]:
    return [saved, *files, *([covariates] if covariates else [])]


def _number_or_level(text: str) -> float | str:
    return text if isinstance(flags.number_or_text(text), str) else _number(text)


def _number(text: str) -> float:
    value = flags.number_or_text(text)
    if isinstance(value, str) or not math.isfinite(value):
        raise InputError(f"{text!r} is not a number. Give latent standard deviations, as in -1.5.")
    return float(value)
