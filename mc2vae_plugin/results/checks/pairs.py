"""Pairs of channels that the graph describes badly, judged on the latents' free covariance."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph.equivalence import cpdag, descendants
from mc2vae_plugin.measurement.factor_analysis import fit_factors
from mc2vae_plugin.results.effects.linear import LinearEffects

#: Each check raises a false alarm in about this share of sound studies, or fewer.
FALSE_ALARMS = 0.01
_MOST_LISTED = 50


class Pair(NamedTuple):
    """One row of a table of pairs."""

    first: str
    second: str
    correlation: float
    p_value: float
    flagged: bool


def pair_table(pairs: list[Pair]) -> pd.DataFrame:
    """Return the table of these pairs, flagged ones first and then by size."""
    ordered = sorted(pairs, key=lambda pair: (not pair.flagged, -abs(pair.correlation)))
    table = pd.DataFrame(ordered[:_MOST_LISTED], columns=list(Pair._fields))
    return table.astype({"correlation": float, "p_value": float, "flagged": bool})


def misfit(linear: LinearEffects) -> list[Pair]:
    """Test what the graph claims of each pair without an edge: independent, given the parents."""
    nodes, dag = linear.nodes, linear.nodes.require_dag()
    release = np.eye(len(nodes.owner)) - linear.estimate.weights
    noise = release.T @ linear.regression.covariance @ release
    spread = np.sqrt(np.maximum(noise.diagonal(), 1e-12))
    strain = np.zeros(dag.shape)
    np.maximum.at(
        strain, np.ix_(nodes.owner, nodes.owner), np.abs(noise / spread / spread[:, None])
    )
    apart = np.argwhere(np.triu(~(dag | dag.T), 1))
    # A large graph has too many pairs to test, so those whose noises correlate most go first.
    chosen = apart[np.argsort(-strain[tuple(apart.T)], kind="stable")[: 4 * _MOST_LISTED]]
    pairs = []
    for a, b in chosen.tolist():
        correlation, p = _dependence(linear, a, b, dag[:, a] | dag[:, b])
        flagged = p * len(apart) < FALSE_ALARMS and abs(correlation) > 0.05
        pairs.append(Pair(nodes.names[a], nodes.names[b], correlation, p, flagged))
    return pairs


def hidden_causes(linear: LinearEffects) -> list[Pair]:
    """Return the joined pairs that a hidden common cause would explain with fewer edges."""
    nodes, dag = linear.nodes, linear.nodes.require_dag()
    suspects = {*_two_way_colliders(linear, dag), *_one_factor_cliques(linear, dag)}
    pairs = []
    for a, b in sorted({(min(pair), max(pair)) for pair in suspects}):
        correlation, p = _dependence(linear, a, b, np.zeros(len(dag), dtype=bool))
        pairs.append(Pair(nodes.names[a], nodes.names[b], correlation, p, True))
    return pairs


def _two_way_colliders(linear: LinearEffects, dag: Bools) -> Iterator[tuple[int, int]]:
    """Yield pairs a, b that act like `x -> a <-> b <- y`.

    A DAG can only draw that as `a -> b`, plus an edge from each cause x of a that exactly cancels
    the path through a. The sign is that every x is independent of b until a is known.
    """
    marks, reach = linear.nodes.marks & cpdag(dag), descendants(dag)
    for a, b in np.argwhere(marks & ~marks.T).tolist():
        causes = marks[:, a]
        if not causes.any() or (causes & ~dag[:, b]).any() or (reach[a] & dag[:, b]).any():
            continue
        with_a = dag[:, b] & ~causes
        without_a = with_a & (np.arange(len(dag)) != a)
        alone, p_alone = _dependence(linear, causes, b, without_a)
        given_a, p_given_a = _dependence(linear, causes, b, with_a)
        if p_alone > 0.05 and p_given_a < 1e-4 and abs(alone) < abs(given_a) / 3:
            yield a, b


def _one_factor_cliques(linear: LinearEffects, dag: Bools) -> Iterator[tuple[int, int]]:
    """Yield the pairs of four or more channels, all joined to each other, that one factor fits."""
    single, regression = np.bincount(linear.nodes.owner) == 1, linear.regression
    adjacent = (dag | dag.T) & single & single[:, None]
    if dag.sum(axis=0).max() < 3:  # the last of four would have three parents
        return
    import networkx as nx

    first = np.searchsorted(linear.nodes.owner, np.arange(len(dag)))
    for clique in nx.find_cliques(nx.from_numpy_array(adjacent)):
        if len(clique) >= 4:
            # Measurement error passes for part of each channel's own noise.
            evidence = regression.observed[np.ix_(first[clique], first[clique])]
            fit = fit_factors(evidence, regression.n, 1)
            if chdtrc(len(clique) * (len(clique) - 3) / 2, fit.deviance) > 0.05:
                yield from combinations(clique, 2)


def _dependence(linear: LinearEffects, a: Bools | int, b: int, given: Bools) -> tuple[float, float]:
    latents_of = linear.nodes.latents_of
    return linear.regression.dependence(latents_of(a), latents_of(b), latents_of(given))
