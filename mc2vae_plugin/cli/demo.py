"""`mc2vae demo`: a simulated study, from its files to its graph, beside the truth and PC."""

import filecmp
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import click

import mc2vae_plugin
from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.cli import destinations, flags
from mc2vae_plugin.errors import InputError

if TYPE_CHECKING:
    from mc2vae_plugin.graph import Graph
    from mc2vae_plugin.presentation.tables import TextTable
    from mc2vae_plugin.simulate import Simulated

#: Each study's function in `simulate`.
STUDIES = {"cohort": "demo_cohort", "dementia": "dementia_cohort", "omics": "omics_study"}
ID = "subject"


@click.command(short_help="Run on a simulated study whose graph is known.")
@click.option("--study", type=click.Choice(list(STUDIES)), default="cohort", show_default=True)
@click.option("--seed", metavar="N", type=click.IntRange(0), default=0, help="Another draw of it.")
@click.option("--out", metavar="DIR", type=flags.PATH, help="Keep the study's files in DIR.")
def demo(study: str, seed: int, out: Path | None) -> None:
    """Simulate a study, find its graph, and show it beside the truth and PC on summaries.

    The cohort is one table. The dementia and omics studies have one file a channel.
    """
    if study == "cohort" and "numba" not in sys.modules:
        # Its search takes under a second as plain Python, and compiling it would take nine.
        os.environ["NUMBA_DISABLE_JIT"] = "1"
    from mc2vae_plugin.cli.terminal import Screen, print_edges
    from mc2vae_plugin.data.channels_file import read_channels_file
    from mc2vae_plugin.presentation import tables

    simulated = getattr(mc2vae_plugin.simulate, STUDIES[study])(seed)
    busy = Screen(stderr=True).busy("Fitting.")
    with busy, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = _write(simulated, folder, one_table=study == "cohort")
        if out:
            _keep(folder, out)
        request = read_channels_file(folder / "channels.json")
        request["id"] = ID
        ours = mc2vae_plugin.discover(flags.data_in(files), **request)
        theirs = mc2vae_plugin.discover(flags.data_in(files), method="pc", **request)

    screen = Screen()
    screen.line(f"A simulated study: {tables.headline(ours)}", "bold")
    print_edges(screen, ours, "Edges found")
    graphs = {"MC2VAE": ours.graph, "PC on summaries": theirs.graph}
    screen.table("Beside the truth", _comparison(simulated, graphs))
    if simulated.truth.undirected_edges or ours.graph.undirected_edges:
        screen.line("  -- marks an edge whose direction such data cannot settle.", "dim")
    screen.line("  SHD counts the pairs of channels that differ from the truth.", "dim")
    if out:
        paths = [str(out / file.name) for file in files]
        options = [
            "--channels",
            str(out / "channels.json"),
            "--id",
            ID,
            "--out",
            str(out / "found"),
        ]
        screen.heading(f"The study's files are in {out}. For the checks and a report, run:")
        screen.line(f"  {shlex.join(['mc2vae', 'discover', *paths, *options])}")
    else:
        screen.heading("Add --out DIR to keep the study's files, as an example of the input.")


def _write(simulated: "Simulated", folder: Path, one_table: bool) -> list[Path]:
    """Write the study, and return its data files."""
    if one_table:
        simulated.write(folder)
        return [folder / "data.csv"]
    simulated.write_by_channel(folder)
    return [folder / f"{name}.csv" for name in (*simulated.data, "covariates")]


def _keep(folder: Path, out: Path) -> None:
    """Copy the study's files. Their names are ones that a user's own study may well have."""
    copies = {source: out.expanduser() / source.name for source in sorted(folder.iterdir())}
    destinations.check(copies.values(), inputs=[])
    for source, target in copies.items():
        if target.exists() and not filecmp.cmp(source, target, shallow=False):
            raise InputError(f"{target} exists and is not this demo's. Give --out another folder.")
    for source, target in copies.items():
        with atomic_path(target) as draft:
            shutil.copyfile(source, draft)


def _comparison(simulated: "Simulated", found: Mapping[str, "Graph"]) -> "TextTable":
    """Return a row for each pair that any graph joins, and a last one of distances."""
    from mc2vae_plugin.presentation.tables import TextTable

    truth = simulated.truth
    rows = []
    for pair in combinations(truth.nodes, 2):
        a, b = pair[::-1] if pair[::-1] in simulated.dag.directed_edges else pair
        right, *marks = (graph.symbol(a, b) for graph in (truth, *found.values()))
        if right or any(marks):
            rows.append((f"{a}, {b}", right or "no edge", *(_verdict(m, right) for m in marks)))
    rows.sort(key=lambda row: row[1] == "no edge")
    distances = [str(mc2vae_plugin.metrics.compare(graph, truth).shd) for graph in found.values()]
    headings = ["Pair", "Truth", *found]
    return TextTable(headings, [False] * len(headings), [*rows, ("SHD", "", *distances)])


def _verdict(mark: str, right: str) -> str:
    if mark == right:
        return mark or "no edge"
    if not mark or not right:
        return f"{mark} (false edge)" if mark else "(missed)"
    faults = {"--": "undecided", "<->": "false hidden cause"}
    return f"{mark} ({faults.get(mark, 'wrong arrow')})"
