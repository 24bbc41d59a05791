"""A DAG and a table of latents, as DoWhy takes them. Building them does not need DoWhy."""

import warnings
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd

from mc2vae_adapters.confounders import confounders
from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.errors import NotIdentifiedError
from mc2vae_plugin.graph import Graph, Mark
from mc2vae_plugin.graph.equivalence import extend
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

    A likely hidden cause becomes a parent that has no column, which to DoWhy is unobserved.
    """
    table, moments = result.latents.copy(), result.fit.moments
    channels, names = result.graph.nodes, list(table.columns)
    dag = _as_dag(result.graph)
    guessed = dag & ~result.graph.arrows
    if guessed.any():
        _declare(Graph(channels, guessed), strict)
    owner = moments.owner if moments else np.arange(len(channels))
    if moments:
        table[:] = _recolour(table.to_numpy(), LatentRegression(moments).covariance)

    # A block's latents are correlated. These arrows make DoWhy adjust the first for the others.
    within, blocks = np.tril(owner[:, None] == owner, -1), np.ix_(owner, owner)
    identified = result.graph.arrows[blocks]
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(names)
    for i, j in np.argwhere(dag[blocks] | within):
        graph.add_edge(names[i], names[j], identified=bool(identified[i, j]))
    for name, pair in confounders(result).items():
        graph.add_node(name, observed="no")
        for latent in np.flatnonzero(np.isin(owner, [channels.index(end) for end in pair])):
            graph.add_edge(name, names[latent], identified=True)
    return graph, table


def _as_dag(graph: Graph) -> Bools:
    """Direct every edge but `<->`, keeping each arrowhead and, if possible, adding no collider."""
    visible = (graph.marks != Mark.NONE) & ~graph.hidden
    heads = visible & (graph.marks == Mark.ARROW)
    if (dag := extend(visible & ~heads.T)) is not None:
        return dag
    try:
        order = list(nx.topological_sort(nx.from_numpy_array(heads, create_using=nx.DiGraph)))
    except nx.NetworkXUnfeasible as error:
        raise NotIdentifiedError(
            "This graph has a cycle, which DoWhy cannot hold. Use another method, such as 'mc2vae'."
        ) from error
    rank = np.argsort(order)
    return np.asarray(visible & (rank[:, None] < rank))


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
