"""Scenarios kept in files: a folder of data, or a network to simulate from."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_benchmarks.scenarios.dataset import Dataset, Reference
from mc2vae_plugin.data.channels_file import read_channels_file
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.metrics import Truth


def read_folder(folder: Path, declarations: Mapping[str, Any]) -> Dataset:
    """Read `channels.json` and, if present, `reference.json`. `discover` reads `data.csv`.

    `declarations` are further arguments of `discover`. The reference's `environment` column is a
    covariate, unless they name it as the `conditions`: then its `targets` come along.
    """
    inputs = read_channels_file(folder / "channels.json") | dict(declarations)
    inputs["data"] = folder / "data.csv"
    path = folder / "reference.json"
    if not path.exists():
        return Dataset(inputs, None)
    layout = '"edges", or "impossible" and "present": pairs of the channels in channels.json'
    with _expecting(path, layout):
        content = json.loads(path.read_bytes())
        reference = _reference(content, list(inputs["channels"]))
    if environment := content.get("environment"):
        if inputs.get("conditions") != environment:
            inputs["covariates"] = list(dict.fromkeys([*inputs.get("covariates", []), environment]))
        elif "targets" in content:
            inputs.setdefault("targets", content["targets"])
    return Dataset(inputs, reference)


def _reference(content: dict[str, Any], names: list[str]) -> Reference:
    truth = Truth.from_reference(content, names)
    if "edges" not in content:
        return Reference(truth)
    graph = Graph(names, [[[a, b] in content["edges"] for b in names] for a in names])
    as_cpdag = {"dag": False, "cpdag": True}[content.get("score", "dag")]
    return Reference(truth, graph, as_cpdag, tuple(content.get("unspecified_among", ())))


def read_network(path: Path) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    """Return a linear Gaussian network's coefficients, from row to column, and its noise sizes."""
    layout = '"nodes", acyclic "edges" with cause, effect and coefficient, and "residual_sd"'
    with _expecting(path, layout):
        content = json.loads(path.read_bytes())
        nodes = content["nodes"]
        position = {name: m for m, name in enumerate(nodes)}
        weights = np.zeros((len(nodes), len(nodes)))
        order: TopologicalSorter[str] = TopologicalSorter()
        for edge in content["edges"]:
            weights[position[edge["cause"]], position[edge["effect"]]] = edge["coefficient"]
            order.add(edge["effect"], edge["cause"])
        order.prepare()  # raises on a cycle
        noise = pd.Series([content["residual_sd"][name] for name in nodes], nodes, dtype=float)
    return pd.DataFrame(weights, nodes, nodes), noise


@contextmanager
def _expecting(path: Path, layout: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, TypeError, ValueError) as error:
        problem = f"unknown or absent {error}" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot use {path} ({problem}). It must hold {layout}.") from error
