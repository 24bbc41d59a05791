"""A DAG and a table of latents, as DoWhy takes them. Building them does not need DoWhy."""

import warnings
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.errors import NotIdentifiedError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.regression import LatentRegression

if TYPE_CHECKING:
    from mc2vae_plugin.result import Result


def to_dowhy(result: "Result", *, strict: bool = False) -> tuple["nx.DiGraph[str]", pd.DataFrame]:
    """Return a DAG over the latents, and values on which a regression estimates their effects.

    The values are the posterior means, moved as little as possible to have the latents' own
    covariance given the covariates, which therefore need no nodes. Noisy scores would shrink an
    effect, and posterior means would distort it.

    DoWhy cannot hold an undirected edge. Such edges get one consistent direction, the attribute
    `identified=False`, and a warning that names them; with `strict=True` they are an error.
    """
    table = result.latents.copy()
    moments = result.fit.moments
    nodes = Nodes(result.graph, moments.sizes if moments else (1,) * table.shape[1])
    dag = nodes.require_dag()
    guessed = dag & nodes.marks.T
    if guessed.any():
        _declare(Graph(nodes.names, guessed), strict)
    if moments:
        table[:] = _recolour(table.to_numpy(), LatentRegression(moments).covariance)

    # A block's latents are correlated. These arrows make DoWhy adjust the first for the others.
    within = np.tril(nodes.owner[:, None] == nodes.owner, -1)
    identified, names = nodes.spread(dag & ~guessed), nodes.latent_names
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(names)
    for i, j in np.argwhere(nodes.spread(dag) | within):
        graph.add_edge(names[i], names[j], identified=bool(identified[i, j]))
    return graph, table


def _declare(guessed: Graph, strict: bool) -> None:
    edges = ", ".join(f"{a!r} -- {b!r}" for a, b in guessed.directed_edges)
    problem = f"The data leave {edges} undirected."
    remedy = "Settle the directions with discover(..., knowledge=Knowledge(required=[...]))."
    if strict:
        raise NotIdentifiedError(f"{problem} {remedy}")
    warnings.warn(
        f"{problem} DoWhy needs a DAG, so each was pointed left to right, without evidence. Trust "
        f"an estimate only where result.effect(cause, outcome).identified is true. {remedy}",
        stacklevel=3,
    )


def _recolour(values: Floats, covariance: Floats) -> Floats:
    """Give `values` that covariance, by the linear map that moves them least.

    For a present covariance C and a target S, the map is `C^-1/2 (C^1/2 S C^1/2)^1/2 C^-1/2`.
    """
    centred = values - values.mean(axis=0)
    root = _square_root(centred.T @ centred / len(centred))
    whiten = np.linalg.pinv(root, hermitian=True)
    return np.asarray(centred @ (whiten @ _square_root(root @ covariance @ root) @ whiten))


def _square_root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T)
