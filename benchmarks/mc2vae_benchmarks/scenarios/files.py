"""Scenarios kept in files: a folder of data, or a network to simulate from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pandas as pd

from mc2vae_benchmarks.scenarios.problem import Problem, Reference
from mc2vae_plugin.data.channels_file import read_channels_file
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph


def read_folder(folder: Path) -> Problem:
    """Read `channels.json` and, if present, `reference.json`. `discover` reads `data.csv`."""
    inputs = read_channels_file(folder / "channels.json")
    inputs["data"] = folder / "data.csv"
    path = folder / "reference.json"
    if not path.exists():
        return Problem(inputs, None)
    with _expecting(path, '"edges": pairs of the channels that channels.json lists'):
        content = json.loads(path.read_bytes())
        position = {name: m for m, name in enumerate(inputs["channels"])}
        adjacency = np.zeros((len(position), len(position)))
        for cause, effect in content["edges"]:
            adjacency[position[cause], position[effect]] = 1
        unspecified = tuple(content.get("unspecified_among", ()))
        if unknown := set(unspecified) - set(position):
            raise KeyError(*unknown)
        as_cpdag = {"dag": False, "cpdag": True}[content.get("score", "dag")]
    return Problem(inputs, Reference(Graph(position, adjacency), as_cpdag, unspecified))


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
