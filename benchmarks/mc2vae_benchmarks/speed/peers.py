"""What we are timed against: toolkits called directly, and floors that any method must pay.

The toolkits get a lean summary of each channel, without the input checks of `discover`.
"""

import io
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

from mc2vae_adapters.summaries import first_component
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_benchmarks.speed.inputs import CHUNK_ROWS, study
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.presentation.canvas import new_picture

Call = Callable[[], object]


def lingam(scenario: str) -> Call:
    toolkit = import_toolkit("causallearn.search.FCMBased.lingam")
    return _on_summaries(scenario, lambda x: toolkit.DirectLiNGAM().fit(x))


def pc(scenario: str) -> Call:
    toolkit = import_toolkit("causallearn.search.ConstraintBased.PC")
    return _on_summaries(scenario, lambda x: toolkit.pc(x, 0.01, show_progress=False))


def flop(scenario: str) -> Call:
    toolkit = import_toolkit("flopsearch", extra="flop")
    return _on_summaries(scenario, lambda x: toolkit.flop(x, 2.0, restarts=20))


def reader(path: Path) -> Call:
    """The quickest reader that we know of for this kind of file, up to an array."""
    text = pyarrow.csv.ParseOptions(delimiter="\t" if path.suffix == ".tsv" else ",")
    calls: dict[str, Call] = {
        ".npy": lambda: np.load(path),
        ".parquet": lambda: pd.read_parquet(path).to_numpy(),
        ".xlsx": lambda: pd.read_excel(path, engine="calamine").to_numpy(),
        ".sav": lambda: import_toolkit("pyreadstat", extra="stats").read_sav(path)[0].to_numpy(),
        ".dta": lambda: import_toolkit("pyreadstat", extra="stats").read_dta(path)[0].to_numpy(),
        ".h5ad": lambda: import_toolkit("anndata", extra="omics").read_h5ad(path).X,
    }
    return calls.get(
        path.suffix, lambda: pyarrow.csv.read_csv(path, parse_options=text).to_pandas().to_numpy()
    )


def chunked_gram(path: Path) -> object:
    """Read a file once, a chunk at a time, and sum X'X."""
    if path.suffix == ".npy":
        rows = len(np.load(path, mmap_mode="r"))
        starts = range(0, rows, CHUNK_ROWS)
        chunks = (np.load(path, mmap_mode="r")[k : k + CHUNK_ROWS] for k in starts)
    else:
        file = pyarrow.parquet.ParquetFile(path)
        chunks = (file.read_row_group(k).to_pandas().to_numpy() for k in range(file.num_row_groups))
    return sum(chunk.T @ chunk for chunk in chunks)


def projection(scenario: str, back: bool) -> Call:
    """Multiply each channel by one vector and, with `back`, spread the product over its columns."""
    tables = list(study(scenario).data.values())

    def project(values: Floats) -> Floats:
        score = values @ np.ones(values.shape[1])
        return np.outer(score, values[0]) if back else score

    return lambda: [project(table.to_numpy()) for table in tables]


def durable_copy(source: Path) -> Call:
    return partial(_write_durably, source.with_suffix(".copy"), source.read_bytes())


def one_plot() -> None:
    figure = new_picture(6, 4)
    figure.subplots().plot(range(10))
    figure.savefig(io.BytesIO(), format="svg")


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _on_summaries(scenario: str, method: Callable[[Floats], object]) -> Call:
    tables = list(study(scenario).data.values())
    has_gaps = any(table.isna().any(axis=None) for table in tables)

    def summary(values: Floats) -> Floats:
        if has_gaps:
            values = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
        values = values - values.mean(axis=0)
        values /= np.sqrt(np.einsum("ij,ij->j", values, values)) + 1e-300
        score = first_component(values)
        return np.asarray(score / score.std())

    return lambda: method(np.column_stack([summary(table.to_numpy()) for table in tables]))
