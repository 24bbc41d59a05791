"""What a fixed experiment produces, and where it goes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mc2vae_benchmarks.reporting import pages, tables
from mc2vae_benchmarks.reporting.report import save_picture
from mc2vae_plugin.atomic import atomic_path


@dataclass(frozen=True)
class Outputs:
    """Each part's name is that of its file, and of its marked region in a page."""

    #: A row a run.
    runs: Mapping[str, pd.DataFrame]
    summaries: Mapping[str, pd.DataFrame]
    pictures: Mapping[str, Figure]


def publish(
    experiments: Iterable[Callable[[], Outputs]], out: Path, filled: Sequence[Path]
) -> None:
    """Run each experiment, save its runs and pictures, print its summaries, and fill the pages."""
    for page in filled:  # a bad page should not cost a long run
        pages.read_page(page)
    for experiment in experiments:
        outputs = experiment()
        for name, table in outputs.runs.items():
            with atomic_path(out / f"{name}.csv") as path:
                table.to_csv(path, index=False)
        for name, figure in outputs.pictures.items():
            save_picture(name, figure, out, out)
        for name, table in outputs.summaries.items():
            if len(table):
                tables.show(table, title=name)
        for page in filled:
            pages.fill(page, _sections(outputs, page))


def _sections(outputs: Outputs, page: Path) -> dict[str, Callable[[], str]]:
    folder = page.parent / "images"
    return {name: partial(tables.markdown, t) for name, t in outputs.summaries.items()} | {
        name: partial(save_picture, name, figure, folder, page.parent)
        for name, figure in outputs.pictures.items()
    }
