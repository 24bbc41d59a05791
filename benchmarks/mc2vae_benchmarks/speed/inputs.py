"""The studies, files and fitted results that are timed. Making them is never timed.

Files go to the working directory, which is a scratch folder.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import mc2vae_plugin
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.simulate import Simulated

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result

TALL_WIDTH = 500
CHUNK_ROWS = 50_000
_TALL = "noisy:columns=50"


@lru_cache(maxsize=2)
def study(scenario: str) -> Simulated:
    return make(scenario, 0)


def discover(scenario: str, **options: Any) -> "Result":
    return mc2vae_plugin.discover(**_arguments(scenario), **options)


@lru_cache(maxsize=2)
def _arguments(scenario: str) -> dict[str, Any]:
    return study(scenario).arguments()


def causal_order(scenario: str) -> list[str]:
    return list(nx.topological_sort(study(scenario).dag.to_networkx()))


@lru_cache(maxsize=2)
def fitted(scenario: str) -> "Result":
    """A result with every edge directed, as counterfactuals require."""
    tiers = [[name] for name in causal_order(scenario)]
    return discover(scenario, knowledge=mc2vae_plugin.Knowledge(tiers=tiers))


def saved(scenario: str) -> Path:
    path = _path(scenario, "mc2vae")
    if not path.exists():
        fitted(scenario).save(path)
    return path


def table_file(scenario: str, kind: str) -> tuple[Path, Path]:
    """Return the study as one file of this kind, and its channels file."""
    path, drawn = _path(scenario, kind), study(scenario)
    if not path.exists():
        table = pd.concat([*drawn.data.values(), drawn.covariates, drawn.design_columns], axis=1)
        if kind == "xlsx":
            table.to_excel(path, index=False)
        elif kind == "npy":
            np.save(path, table.to_numpy())
        elif kind == "parquet":
            table.to_parquet(path, index=False)
        elif kind in ("sav", "dta"):
            getattr(import_toolkit("pyreadstat", extra="stats"), f"write_{kind}")(table, str(path))
        elif kind == "h5ad":
            import_toolkit("anndata", extra="omics").AnnData(table.rename(index=str)).write(path)
        else:
            options = pyarrow.csv.WriteOptions(delimiter="\t" if kind == "tsv" else ",")
            pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path, options)
    return path, _channels_file(drawn, path)


def tall_array(rows: int) -> tuple[Floats, dict[str, list[int]]]:
    """Return `rows` x 500 doubles in ten channels, and each channel's columns."""
    values = np.empty((rows, TALL_WIDTH))
    for k, chunk in enumerate(_tall_chunks(rows)):
        values[k * CHUNK_ROWS : (k + 1) * CHUNK_ROWS] = chunk
    return values, _positions(study(_TALL))


def tall_file(rows: int, kind: str, gaps: float = 0.0) -> tuple[Path, Path]:
    """Write `rows` x 500 single-precision numbers in chunks. Return the file and its channels."""
    for earlier in Path().glob("tall.*"):  # each takes gigabytes
        earlier.unlink()
    path = Path(f"tall.{kind}")
    if kind == "npy":
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, TALL_WIDTH)}
            np.lib.format.write_array_header_1_0(file, header)
            for chunk in _tall_chunks(rows, gaps):
                chunk.astype("<f4", copy=False).tofile(file)
    else:
        names = [name for table in study(_TALL).data.values() for name in table.columns]
        schema = pa.schema([(name, pa.float32()) for name in names])
        with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for chunk in _tall_chunks(rows, gaps):
                writer.write_table(pa.table(list(chunk.T), schema=schema))
    return path, _channels_file(study(_TALL), path)


def _tall_chunks(rows: int, gaps: float = 0.0) -> Iterator[Floats]:
    """Draw more subjects like those of one small study, a chunk at a time."""
    rng, drawn = np.random.default_rng(0), study(_TALL)
    latents, table = drawn.latents.to_numpy(), np.hstack(list(drawn.data.values()))
    blocks = np.kron(np.eye(10), np.ones(TALL_WIDTH // 10))  # a latent loads on its own channel
    loadings = blocks * (latents.T @ table) / len(table)
    noise = (table - latents @ loadings).std(axis=0).astype(np.float32)
    mixing = (np.linalg.cholesky(np.cov(latents.T)).T @ loadings).astype(np.float32)
    for start in range(0, rows, CHUNK_ROWS):
        count = min(CHUNK_ROWS, rows - start)
        chunk = rng.standard_normal((count, TALL_WIDTH), dtype=np.float32) * noise
        chunk += rng.standard_normal((count, 10), dtype=np.float32) @ mixing
        yield np.where(rng.random(chunk.shape, np.float32) < gaps, np.nan, chunk) if gaps else chunk


def _positions(drawn: Simulated) -> dict[str, list[int]]:
    ends = np.cumsum([table.shape[1] for table in drawn.data.values()])
    return {
        name: list(range(end - table.shape[1], end))
        for (name, table), end in zip(drawn.data.items(), ends, strict=True)
    }


def _channels_file(drawn: Simulated, data: Path) -> Path:
    channels = _positions(drawn) if data.suffix == ".npy" else drawn.channels
    covariates = [] if drawn.covariates is None else list(drawn.covariates.columns)
    path = data.with_name(f"{data.name}.json")
    path.write_text(
        json.dumps({"channels": channels, "covariates": covariates, **drawn.declarations})
    )
    return path


def _path(scenario: str, kind: str) -> Path:
    return Path(f"{''.join(filter(str.isalnum, scenario))}.{kind}")
