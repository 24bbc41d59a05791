"""A simulated study and its truth."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import cpdag


@dataclass(frozen=True)
class Simulated:
    """Call `discover(**study.arguments())`, and score the result against `truth`."""

    #: One table a channel, all with the same index. Absent values are NaN.
    data: dict[str, pd.DataFrame]
    covariates: pd.DataFrame | None
    #: The graph that made the data.
    dag: Graph
    #: The true latents at unit variance. A block's columns are `name`, `name.2`, `name.3`.
    latents: pd.DataFrame
    #: Direct effects between `latents`, from row to column. On a curved edge, the curve's size.
    weights: pd.DataFrame
    #: Whether such data can settle every arrow of `dag`.
    identifies_dag: bool = False
    #: The channels of each cause that nobody measured.
    hidden_causes: tuple[tuple[str, ...], ...] = ()
    #: Effects from one visit's latents, in rows, to the next's. The diagonal is persistence.
    lagged_weights: pd.DataFrame | None = None
    #: Each row's `person` and `visit`, `site` or `arm`, where the study has them.
    design_columns: pd.DataFrame | None = None
    #: The arguments of `discover` that say what `design_columns` mean, such as `groups`.
    declarations: Mapping[str, Any] = field(default_factory=dict)

    def arguments(self, *, declare: bool = True) -> dict[str, Any]:
        """Return the arguments of `discover` for this study.

        With `declare=False`, rows pass for independent, and a site or arm is a plain covariate.
        """
        if self.design_columns is None:
            return {"data": self.data, "covariates": self.covariates}
        covariates = [] if self.covariates is None else list(self.covariates.columns)
        if not declare and "conditions" in self.declarations:
            covariates.append(self.declarations["conditions"])
        given = {"data": self._table(), "channels": self.channels, "covariates": covariates or None}
        return given | dict(self.declarations if declare else {})

    @property
    def truth(self) -> Graph:
        """The most that a method can learn: the DAG if it is identified, or else its CPDAG."""
        if self.identifies_dag:
            return self.dag
        return Graph(self.dag.nodes, cpdag(self.dag.adjacency != 0))

    @property
    def channels(self) -> dict[str, list[str]]:
        """Each channel's columns in one joined table, as `discover` takes them."""
        return {name: _shortest_list(name, self.data) for name in self.data}

    def write(self, folder: str | PathLike[str]) -> None:
        """Write `data.csv`, `channels.json` and `reference.json`: one table with every column."""
        _write_table(self._table(), folder, "data")
        self._write_descriptions(folder)

    def write_by_channel(self, folder: str | PathLike[str]) -> None:
        """Write one CSV a channel and `covariates.csv`, with `channels.json` and `reference.json`.

        Subjects who lack a channel have no row in its file, so the files must be joined on the id.
        """
        for name, table in self.data.items():
            _write_table(table.dropna(how="all"), folder, name)
        if self.covariates is not None or self.design_columns is not None:
            _write_table(self._table(channels=False), folder, "covariates")
        self._write_descriptions(folder)

    def _table(self, *, channels: bool = True) -> pd.DataFrame:
        parts = [self.design_columns, self.covariates, *(self.data.values() if channels else [])]
        return pd.concat([part for part in parts if part is not None], axis=1)

    def _write_descriptions(self, folder: str | PathLike[str]) -> None:
        covariates = [] if self.covariates is None else list(self.covariates.columns)
        kind = "dag" if self.identifies_dag else "cpdag"
        files: dict[str, dict[str, Any]] = {
            "channels": {"channels": self.channels, "covariates": covariates, **self.declarations},
            "reference": {"edges": self.dag.directed_edges, "kind": "simulated", "score": kind},
        }
        if self.hidden_causes:
            files["reference"]["hidden_causes"] = self.hidden_causes
        for name, content in files.items():
            with atomic_path(Path(folder, f"{name}.json")) as path:
                path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _shortest_list(name: str, data: dict[str, pd.DataFrame]) -> list[str]:
    """Return a glob pattern if one picks exactly this channel's columns, or else the columns."""
    columns = list(data[name].columns)
    prefix = f"{name}_"
    picked = [c for table in data.values() for c in table.columns if c.startswith(prefix)]
    return [f"{prefix}*"] if picked == columns else columns


def _write_table(table: pd.DataFrame, folder: str | PathLike[str], name: str) -> None:
    with atomic_path(Path(folder, f"{name}.csv")) as path:
        table.to_csv(path, index_label=str(table.index.name or "subject"))
