import itertools

import numpy as np
import pytest

from mc2vae_plugin.graph.equivalence import cpdag, extend, propagate
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.simulate.latents import random_dag
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.estimate import estimate_dag
from mc2vae_plugin.structure.likelihood import Problem
from mc2vae_plugin.structure.order_search import Regressions, search_orders
from mc2vae_plugin.structure.prior import complexity
from mc2vae_plugin.structure.search import search


@pytest.fixture(scope="module")
def all_dags():
    dags = {}
    for order in itertools.permutations(range(4)):
        for present in itertools.product([False, True], repeat=6):
            dag = np.zeros((4, 4), bool)
            dag[np.less.outer(order, order)] = present
            dags[dag.tobytes()] = dag
    assert len(dags) == 543
    return list(dags.values())


@pytest.mark.parametrize("seed", range(15))
def test_search_finds_the_optimum_of_exhaustive_enumeration(seed, all_dags, evidence_moments):
    rng = np.random.default_rng(seed)
    moments = evidence_moments(random_dag(4, 2 + seed % 4, rng), rng)
    problem, free = Problem.of(moments), np.zeros((4, 4))
    points = [estimate_dag(moments, dag).point for dag in all_dags]
    scores = [
        point.loss + complexity(problem, point, dag, free)
        for point, dag in zip(points, all_dags, strict=True)
    ]
    best = search(moments, free)[0]
    assert best.score == pytest.approx(min(scores), abs=0.1)
    assert np.array_equal(cpdag(best.dag), cpdag(all_dags[np.argmin(scores)]))


@pytest.mark.parametrize("seed", range(5))
def test_order_search_finds_the_best_bic(seed, all_dags, evidence_moments):
    rng = np.random.default_rng(seed)
    cov = evidence_moments(random_dag(4, 4, rng), rng, error=0.0).covariance

    def bic(dag):
        left = [
            cov[j, j] - cov[j, p] @ np.linalg.solve(cov[np.ix_(p, p)], cov[p, j])
            for j, p in enumerate(dag.T)
        ]
        return 1000 * np.log(left).sum() + 14 * dag.sum()

    regressions = Regressions(cov, 1000.0, np.arange(5), np.arange(4), np.full((4, 4), 14.0))
    found = [search_orders(regressions, rng.permutation(4)) for _ in range(4)]
    chosen, _, cost = min(found, key=lambda result: result[2])
    assert cost == pytest.approx(bic(chosen.T))
    assert cost == pytest.approx(min(map(bic, all_dags)))


def test_class_size_is_exact_for_a_tree_beside_a_clique(members):
    dag = np.zeros((8, 8), bool)
    dag[[0, 0, 1], [1, 2, 3]] = True
    dag[4:, 4:] = np.triu(np.ones((4, 4), bool), 1)
    pattern = Pattern.of(dag, Constraints.none(8))
    assert np.exp(pattern.log_size(dag)) == pytest.approx(len(list(members(pattern.marks))))


def test_a_disputed_collider_is_withheld_but_stays_the_best_guess():
    collider, chain = np.zeros((2, 3, 3), bool)
    collider[[0, 2], 1] = chain[[0, 1], [1, 2]] = True
    none = Constraints.none(3)
    doubted = Pattern.of(collider, none).doubt([Pattern.of(chain, none)])
    assert not doubted.arrows.any()
    assert np.array_equal(doubted.dag(), collider)


def test_doubt_only_removes_arrows_and_leaves_a_valid_class():
    rng, none = np.random.default_rng(0), Constraints.none(6)
    for _ in range(100):
        dag, order = random_dag(6, 8, rng), rng.permutation(6)
        best = Pattern.of(dag, none)
        doubted = best.doubt([Pattern.of((dag | dag.T) & np.less.outer(order, order), none)])
        assert np.array_equal(doubted.marks | doubted.marks.T, dag | dag.T)
        assert not (doubted.arrows & ~best.arrows).any()
        assert extend(doubted.marks) is not None
        assert np.array_equal(propagate(doubted.marks), doubted.marks)
