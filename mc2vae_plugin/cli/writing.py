"""Writing a result's folder, and a model's answers about subjects."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.cli.destinations import DESIGN_TABLES, result_paths
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.presentation import export
from mc2vae_plugin.presentation.spreadsheet import write_csv

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result


def write_result(result: "Result", folder: Path) -> None:
    """Write every file, and only then replace any, so that a failure cannot mix two runs."""
    from mc2vae_plugin.presentation.figures import render
    from mc2vae_plugin.presentation.report import report_html

    texts = {
        "graph.json": export.to_json(result),
        "graph.graphml": export.to_graphml(result),
        "graph.dot": export.to_dot(result),
        "graph.dagitty": export.to_dagitty(result),
        "report.html": report_html(result),
    }
    tables = [name for name, option in DESIGN_TABLES.items() if option in result.design.columns]
    unused = [folder / f"{name}.csv" for name in DESIGN_TABLES if name not in tables]
    with ExitStack() as stack:
        paths = [path for path in result_paths(folder) if path not in unused]
        drafts = {path.name: stack.enter_context(atomic_path(path)) for path in paths}
        for name in tables:
            write_csv(getattr(result, name), drafts[f"{name}.csv"], index=False)
        for name, text in texts.items():
            drafts[name].write_text(text, encoding="utf-8")
        write_csv(result.edges, drafts["edges.csv"], index=False)
        write_csv(result.pairs, drafts["pairs.csv"], index=False)
        write_csv(result.latents, drafts["latents.csv"])
        write_csv(result.columns, drafts["columns.csv"], index=False)
        for format in ("png", "svg"):
            drafts[f"graph.{format}"].write_bytes(render(result, "graph", format)[0])
        result.save(drafts["result.mc2vae"])
    for path in unused:  # an earlier run's table would pass for this one's
        path.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write a row a subject as CSV, to stdout if there is no path."""
    if path is None:
        write_csv(table, sys.stdout)
        return
    with atomic_path(path) as draft:
        write_csv(table, draft)


def channel_paths(result: "Result", out: Path | None, label: str) -> list[Path]:
    """Return where channels will go: nowhere for stdout, one CSV file, or one file a channel.

    The label in each name keeps these files apart from the study's own, as in `pet.imputed.csv`.
    """
    channels = result.schema.channels
    if _is_one_table(out):
        for image in (channel for channel in channels if channel.image_shape):
            raise InputError(
                f"Channel {image.name!r} holds images, which a table cannot. Give --out a folder."
            )
        return [out] if out else []
    stems = [re.sub(r"[^\w.-]+", "_", channel.name).lstrip(".")[:60] for channel in channels]
    if len({stem.casefold() for stem in stems}) < len(stems) or not all(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, start=1)]
    return [
        Path(str(out), f"{stem}.{label}.{'npy' if channel.image_shape else 'csv'}")
        for stem, channel in zip(stems, channels, strict=True)
    ]


def write_channels(channels: Mapping[str, Any], out: Path | None, paths: Sequence[Path]) -> None:
    """Write each channel's values to the `paths` that `channel_paths` gave for `out`."""
    if _is_one_table(out):
        table = pd.concat(channels, axis=1)
        names = table.columns.get_level_values(1)
        qualified = [f"{channel}:{column}" for channel in channels for column in channels[channel]]
        write_table(table.set_axis(names if names.is_unique else qualified, axis=1), out)
        return
    with ExitStack() as stack:
        for values, path in zip(channels.values(), paths, strict=True):
            draft = stack.enter_context(atomic_path(path))
            if isinstance(values, pd.DataFrame):
                write_csv(values, draft)
            else:
                np.save(draft, values)


def _is_one_table(out: Path | None) -> bool:
    return out is None or out.suffix.lower() == ".csv"
