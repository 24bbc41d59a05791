"""Everything that is made from saved results: summary files, pictures and pages."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mc2vae_benchmarks.grid.provenance import versions_in_words
from mc2vae_benchmarks.reporting import pages, plots, statistics, tables
from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.text import percent

LEGEND = (
    "SHD: mean ± the half-width of its 95% interval, over the runs that finished. Differences are "
    "paired by seed. Guessed: the share of edges that the data cannot orient which got an arrow. "
    "Seconds: the median fit, on one thread."
)


def write_report(results: pd.DataFrame, out: Path, filled: Sequence[Path] = ()) -> None:
    """Write `summary.csv`, `summary.md` and the pictures, and fill the pages' marked regions."""
    summary = statistics.summarise(results)
    pictures = plots.draw_all(results)
    with atomic_path(out / "summary.csv") as path:
        summary.to_csv(path, index=False)
    parts = [
        tables.markdown(tables.by_run(summary, statistics.reference_method(results))),
        LEGEND,
        "## Runs that did not finish",
        tables.markdown(tables.failures(results)),
        *(save_picture(name, figure, out, out) for name, figure in pictures.items()),
    ]
    with atomic_path(out / "summary.md") as path:
        path.write_text("\n\n".join(["# Benchmark", *parts]) + "\n", encoding="utf-8")
    for page in filled:
        folder = filled[0].parent / "images"  # pages share one copy of each picture
        links = {n: partial(save_picture, n, f, folder, page.parent) for n, f in pictures.items()}
        pages.fill(page, _sections(results) | links)


def show_report(results: pd.DataFrame) -> None:
    summary = statistics.summarise(results)
    tables.show(tables.by_run(summary, statistics.reference_method(results)), LEGEND)
    if len(failed := tables.failures(results)):
        tables.show(failed, "These runs did not finish. Each has a row, with its reason.")


def _sections(results: pd.DataFrame) -> dict[str, Callable[[], str]]:
    reference = statistics.reference_method(results)
    summary = statistics.summarise(statistics.without_sweeps(results))
    contents = {
        "verdicts": tables.verdicts(summary, reference),
        "shd": tables.by_method(summary, tables.shd_cell),
        "guessed": tables.by_method(summary, lambda row: percent(row["unsupported_share"])),
        "seconds": tables.by_method(summary, lambda row: tables.significant(row["seconds"])),
        "seeds": tables.by_method(summary, lambda row: str(row["runs"])),
        "failures": tables.failures(results),
    }
    versions = "; ".join(map(versions_in_words, results["versions"].unique()))
    sections = {name: partial(tables.markdown, table) for name, table in contents.items()}
    return {**sections, "versions": lambda: f"{len(results):,} runs with {versions}."}


def save_picture(name: str, figure: Figure, folder: Path, page_folder: Path) -> str:
    """Save the picture in `folder`, and return a link to it from a page."""
    target = folder / f"{name}.png"
    with atomic_path(target) as path:
        figure.savefig(path, dpi=130)
    return f"![{name.replace('_', ' ')}]({Path(os.path.relpath(target, page_folder)).as_posix()})"
