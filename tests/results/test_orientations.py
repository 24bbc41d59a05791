"""The local rules agree with listing every member of the class."""

import numpy as np
import pytest

from mc2vae_plugin.graph.equivalence import cpdag, descendants, propagate
from mc2vae_plugin.results.effects.orientations import (
    parent_sets,
    possible_descendants,
    unsettled_outcomes,
)


def random_class(seed, size=6):
    """Return a DAG, and its class narrowed by knowledge of a few of its arrows."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(size)
    dag = np.triu(rng.random((size, size)) < rng.uniform(0.3, 0.9), 1)[np.ix_(order, order)]
    known = dag & (rng.random(dag.shape) < rng.choice([0, 0.2]))
    return dag, propagate(cpdag(dag) & ~known.T)


@pytest.mark.parametrize("seed", range(40))
def test_local_rules_match_enumeration(seed, members):
    dag, marks = random_class(seed)
    everyone = list(members(marks))
    weights = dag * np.random.default_rng(seed).uniform(0.5, 1.5, dag.shape)
    paths = np.linalg.inv(np.eye(len(dag)) - weights)
    covariance = paths.T @ paths
    for node in range(len(dag)):
        found = [tuple(parents) for parents in parent_sets(marks, node)]
        assert sorted(found) == sorted({tuple(member[:, node]) for member in everyone})
        reached = np.any([descendants(member)[node] for member in everyone], axis=0)
        assert np.array_equal(possible_descendants(marks, node), reached)
        effects = []
        for parents in found:
            used = [node, *np.flatnonzero(parents)]
            effects.append(np.linalg.solve(covariance[np.ix_(used, used)], covariance[used])[0])
        assert np.array_equal(unsettled_outcomes(marks, node), np.ptp(effects, axis=0) > 1e-9)
