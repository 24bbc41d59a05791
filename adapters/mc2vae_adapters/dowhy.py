"""A DAG and a table of latents, as DoWhy takes them. Building them does not need DoWhy."""

import warnings
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.errors import NotIdentifiedError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import extend

if TYPE_CHECKING:
    from mc2vae_plugin.results.result import Result


def to_dowhy(result: "Result", *, strict: bool = False) -> tuple["nx.DiGraph[str]", pd.DataFrame]:
    """Return a DAG over the latents, and values on which a regression estimates their effects.

    The values are the posterior means less the covariates' effects, moved as little as possible
    to have the latents' own covariance. Noisy scores would shrink an effect, and posterior means
    would distort it.

    DoWhy cannot hold an undirected edge. Such edges get one consistent direction, the attribute
    `identified=False`, and a warning that names them; with `strict=True` they are an error.
    """
    dag = _one_dag(result.graph, strict)
    table = result.adjusted_latents.copy()
    owner = np.arange(len(dag))
    if (moments := result.fit.moments) is not None:
        table[:] = _recolour(table.to_numpy(), moments.plausible_covariance())
        owner = moments.owner
    names, latents = list(table.columns), np.ix_(owner, owner)
    settled = (result.graph.adjacency.T == 0)[latents]
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(names)
    for i, j in np.argwhere(dag[latents]):
        graph.add_edge(names[i], names[j], identified=bool(settled[i, j]))
    # A block's latents are correlated. These arrows make DoWhy adjust the first for the others.
    for i, j in np.argwhere(np.tril(owner[:, None] == owner, -1)):
        graph.add_edge(names[i], names[j], identified=False)
    return graph, table


def _one_dag(graph: Graph, strict: bool) -> Bools:
    dag = extend(graph.adjacency != 0)
    if dag is None:
        raise NotIdentifiedError(
            "DoWhy needs a DAG, but none agrees with this graph: its edges contradict one "
            "another. Use another method, or rule out a direction with knowledge=."
        )
    if not graph.undirected_edges:
        return dag
    guessed = Graph(graph.nodes, dag & (graph.adjacency.T != 0)).directed_edges
    problem = f"The data leave {', '.join(f'{a!r} -- {b!r}' for a, b in guessed)} undirected."
    remedy = "Settle the directions with discover(..., knowledge=Knowledge(required=[...]))."
    if strict:
        raise NotIdentifiedError(f"{problem} {remedy}")
    warnings.warn(
        f"{problem} DoWhy needs a DAG, so each was pointed left to right, without evidence. Trust "
        f"an estimate only where result.effect(cause, outcome).identified is true. {remedy}",
        stacklevel=3,
    )
    return dag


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
