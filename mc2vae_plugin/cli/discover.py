"""`mc2vae discover`: from files to a graph."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

import mc2vae_plugin
from mc2vae_plugin.cli import compiling, destinations, flags
from mc2vae_plugin.cluster import on_cluster
from mc2vae_plugin.errors import InputError

#: The keywords that map names to values: each one's flag, and how a value is read.
_MAPPINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "column_types": ("type", str),
    "targets": ("targets", lambda names: flags.split_names([names])),
    "anchors": ("anchors", str),
    "reliability": ("reliability", flags.number_or_text),
}


@click.command(short_help="Find the graph in your files.")
@flags.data_files
@click.option(
    "--channels",
    metavar="FILE",
    help="A JSON file that groups columns into channels, or `prefix` to group them by name.",
)
@click.option(
    "--id", metavar="COL", multiple=True, help="The ids to join on. Repeat if names vary."
)
@click.option(
    "--covariates",
    metavar="A,B|FILE",
    multiple=True,
    help="Columns to adjust for, such as age,site; or a file that holds them.",
)
@click.option("--missing", metavar="CODE", multiple=True, help="A code for a gap, such as -99.")
@click.option("--type", metavar="COL=TYPE", multiple=True, help="Override a column's treatment.")
@click.option("--groups", metavar="COL", help="Rows that share its value are not independent.")
@click.option("--sample-weight", "--sample_weight", metavar="COL", help="Survey weights.")
@click.option("--time", metavar="COL", help="With --id, when each row's visit took place.")
@click.option("--conditions", metavar="COL", help="Each row's site, batch or experiment.")
@click.option("--targets", metavar="CONDITION=A,B", multiple=True, help="Where an experiment acts.")
@click.option("--randomised", metavar="A,B", multiple=True, help="Channels that nothing causes.")
@click.option("--tier", metavar="A,B", multiple=True, help="Channels of one tier; earliest first.")
@click.option("--require", metavar="A B", nargs=2, multiple=True, help="Insist on A -> B.")
@click.option("--forbid", metavar="A B", nargs=2, multiple=True, help="Rule out A -> B.")
@click.option("--method", metavar="NAME", help="mc2vae (default), or a baseline such as pc.")
@click.option("--latents", metavar="[CHANNEL=]N", multiple=True, help="auto (default), or a count.")
@click.option("--anchors", metavar="CHANNEL=COL", multiple=True, help="What a latent must measure.")
@click.option("--reliability", metavar="CHANNEL=R", multiple=True, help="A known reliability.")
@click.option("--decoder", metavar="[CHANNEL=]KIND", multiple=True, help="linear, mlp or conv.")
@click.option("--summary", metavar="NAME", help="A baseline's summary of each channel.")
@click.option("--device", metavar="NAME", help="A torch device: cpu (default), cuda, ...")
@click.option("--seed", metavar="N", type=int, help="The seed of every random choice (default 0).")
@click.option(
    "--bootstrap",
    metavar="N",
    type=int,
    help="Whole refits for the supports; 0 is one quick fit. By default mc2vae chooses.",
)
@click.option("--jobs", "n_jobs", metavar="N", type=int, help="Processes for the bootstrap.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the bootstrap on this Dask cluster.")
@flags.as_json
@flags.result_folder
@click.option("--save", metavar="FILE", type=flags.PATH, help="Write the saved result here.")
def discover(
    files: Sequence[Path],
    channels: str | None,
    scheduler: str | None,
    as_json: bool,
    out: Path | None,
    save: Path | None,
    **given: Any,
) -> None:
    """Find the causal graph between the channels in FILE...

    Give one table and a channels file, or one file a channel and --id. Flags add to what the
    channels file says, and win where the two differ.
    """
    covariates = _covariates_file(given["covariates"])
    inputs = [*files, *(path for path in (channels, covariates) if path)]
    request = _request(channels, (given | {"covariates": ()}) if covariates else given)
    if covariates and "covariates" in request and "channels" in request:
        files = list(dict.fromkeys([*files, covariates]))  # take only the columns that are named
    elif covariates:
        request["covariates"] = covariates
    destinations.check([*destinations.result_paths(out), *([save] if save else [])], inputs)
    if out and save and out.resolve().is_relative_to(save.resolve()):
        raise InputError(f"--save names a file, but --out needs {save} as a folder. Change one.")
    if scheduler and not request.get("bootstrap"):
        raise InputError("--scheduler runs bootstrap refits. Add --bootstrap N, or leave it out.")
    # Some toolkits print as they work.
    with on_cluster(scheduler), compiling.announced(), redirect_stdout(sys.stderr):
        result = mc2vae_plugin.discover(flags.data_in(files), **request)

    from mc2vae_plugin.cli import terminal, writing

    if save:
        result.save(save)
    if out:
        writing.write_result(result, out)
    terminal.print_result(result, as_json, [path for path in (out, save) if path])


def _request(channels: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of `discover`: those of the channels file, with the flags laid over."""
    from mc2vae_plugin.data.channels_file import read_channels_file

    request: dict[str, Any] = {"channels": channels}
    if channels not in (None, "prefix"):
        request = read_channels_file(str(channels))
    plain = ("method", "summary", "device", "seed", "bootstrap", "n_jobs")
    designs = ("groups", "sample_weight", "time", "conditions")
    settings = {name: given[name] for name in (*plain, *designs)}
    if ids := list(given["id"]):
        settings["id"] = ids if len(ids) > 1 else ids[0]
    for name in ("latents", "decoder"):
        settings[name] = flags.for_all_or_by_channel(given[name], f"--{name}")
    if names := flags.split_names(given["covariates"]):
        settings["covariates"] = list(dict.fromkeys([*request.get("covariates", ()), *names]))
    if codes := [flags.number_or_text(code) for code in flags.split_names(given["missing"])]:
        settings["missing"] = _with_codes(request.get("missing", []), codes)
    for name, (flag, read) in _MAPPINGS.items():
        if pairs := flags.assignments(given[flag], f"--{flag}", read):
            settings[name] = {**request.get(name, {}), **pairs}
    settings["knowledge"] = _knowledge(given, request.get("knowledge"))
    return request | {name: value for name, value in settings.items() if value is not None}


def _covariates_file(values: Sequence[str]) -> Path | None:
    found = [Path(v) for v in values if os.access(v, os.F_OK) and Path(v).is_file()]
    if found and len(values) > 1:
        raise InputError(f"--covariates takes one file or column names. Give {found[0]} alone.")
    return found[0] if found else None


def _with_codes(declared: Any, codes: list[Any]) -> Any:
    """Add codes for every column to those of the channels file, which may be given by column."""
    if isinstance(declared, dict):
        return declared | {"*": _with_codes(declared.get("*", []), codes)}
    return [*(declared if isinstance(declared, list) else [declared]), *codes]


def _knowledge(given: Mapping[str, Any], from_file: Any) -> Any:
    from mc2vae_plugin.graph.knowledge import Knowledge, read_knowledge

    known = read_knowledge(from_file)
    return Knowledge(
        tiers=[flags.split_names([tier]) for tier in given["tier"]] or known.tiers,
        required=[*known.required, *given["require"]],
        forbidden=[*known.forbidden, *given["forbid"]],
        randomised=[*known.randomised, *flags.split_names(given["randomised"])],
    )
