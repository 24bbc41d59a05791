import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from mc2vae_plugin.graph.equivalence import cpdag, propagate
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.simulate.latents import random_dag
from mc2vae_plugin.structure.classes import classify
from mc2vae_plugin.structure.estimate import GraphEstimate, as_matrix, with_hidden_cause
from mc2vae_plugin.structure.order_search import Regressions, search_orders
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.search import build_score, explore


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


@pytest.fixture(scope="module")
def all_members(all_dags):
    """Every DAG on four channels, with any hidden causes of unjoined pairs, or one of many."""
    members, nobody = [], np.zeros(4, bool)
    for dag in all_dags:
        apart = np.argwhere(np.triu(~(dag | dag.T), 1))
        for chosen in itertools.product([False, True], repeat=len(apart)):
            confounded = np.zeros((4, 4), bool)
            confounded[tuple(apart[list(chosen)].T)] = True
            members.append(Member(dag, confounded | confounded.T, nobody))
        members += [
            Member.plain(dag)._replace(siblings=np.arange(4) != m)
            for m in range(5)
            if dag.sum() < 3
        ]
    return members


def member_of(arrows, confounded=(), siblings=()):
    matrices = np.zeros((2, 4, 4), bool)
    for matrix, pairs in zip(matrices, (arrows, confounded), strict=True):
        for pair in pairs:
            matrix[pair] = True
    return Member(matrices[0], matrices[1] | matrices[1].T, np.isin(range(4), siblings))


@pytest.mark.parametrize(
    "truth",
    [
        member_of([(0, 1), (1, 2)]),
        member_of([(0, 2), (1, 2), (2, 3)]),
        member_of([(0, 1), (0, 2), (1, 3), (2, 3)]),
        member_of([(0, 1), (3, 2)], confounded=[(1, 2)]),
        member_of([], siblings=range(4)),
    ],
    ids=["chain", "funnel", "diamond", "hidden pair", "hidden cause of all"],
)
def test_supports_are_those_of_exhaustive_enumeration(truth, all_members, study, monkeypatch):
    evidence = study(truth, np.random.default_rng(0), n=600)
    score = build_score(evidence, Constraints.none(4))
    classes, back = {}, np.argsort(score.sample.channels)
    for member in all_members:
        described = score.describe(as_matrix(member))
        found = score.fit(described, with_hidden_cause(score.sample.moments, member.siblings))
        key = described.pattern.tobytes()
        classes[key] = min(found.score, classes.get(key, np.inf))
    patterns = np.array([np.frombuffer(key, np.int8).reshape(5, 5) for key in classes])[:, :, back]
    weights = softmax(-np.array(list(classes.values())) / 2)
    between = patterns[:, back]
    exact = GraphPosterior(weights, between == 1, between == 2, patterns[:, -1] == 1).supports
    monkeypatch.setattr(Sample, "deviations", lambda *_: np.zeros((32, 4, 4)))
    assert np.array(explore(score, 32, 0).supports) == pytest.approx(np.array(exact), abs=0.1)


def test_a_resample_changes_scores_as_a_refit_would(study):
    rng = np.random.default_rng(0)
    evidence = study(member_of([(0, 1), (1, 2), (2, 3)]), rng, n=4000)
    score = build_score(evidence, Constraints.none(4))
    sample = score.sample
    deviations = sample.deviations(sample.completed, 400, rng)
    total = sample.moments.covariance + sample.moments.error
    wishart = (np.outer(total.diagonal(), total.diagonal()) + total**2) / 4000
    assert deviations.var(axis=0) == pytest.approx(wishart, rel=0.35)

    graphs = member_of([(0, 1), (2, 3)]), member_of([(0, 2), (1, 2), (1, 3)])
    start = with_hidden_cause(sample.moments, graphs[0].siblings)
    first, second = (score.fit(score.describe(as_matrix(graph)), start) for graph in graphs)
    predicted, refitted = [], []
    for change in deviations[:20]:
        moments = replace(sample.moments, covariance=sample.moments.covariance + change)
        one, other = (GraphEstimate(moments, graph).point.loss for graph in graphs)
        refitted.append(one - other - (score.point(first).loss - score.point(second).loss))
        predicted.append(4000 * np.vdot(first.slope - second.slope, change))
    assert np.std(np.subtract(predicted, refitted)) < 0.15 * np.std(refitted)


def test_resampling_doubts_an_edge_that_a_few_subjects_carry(study):
    evidence = study(member_of([]), np.random.default_rng(0), error=0.0)
    values = evidence.scores.copy()
    values[:3, :2] = 7.5
    moments = replace(evidence.moments, covariance=np.cov(values.T))
    evidence = replace(evidence, moments=moments, scores=values, residuals=values)
    score = build_score(evidence, Constraints.none(4))
    assert explore(score, 0, 0).supports.link[0, 1] > 0.99
    # One half in eight holds none of the three.
    assert explore(score, 512, 0).supports.link[0, 1] == pytest.approx(7 / 8, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_order_search_finds_the_best_bic(seed, all_dags, study):
    rng = np.random.default_rng(seed)
    cov = study(Member.plain(random_dag(4, 4, rng)), rng, error=0.0).moments.covariance

    def bic(dag):
        left = [
            cov[j, j] - cov[j, p] @ np.linalg.solve(cov[np.ix_(p, p)], cov[p, j])
            for j, p in enumerate(dag.T)
        ]
        return 1000 * np.log(left).sum() + 14 * dag.sum()

    prices = np.full((4, 4), 14.0)
    regressions = Regressions(cov, 1000.0, np.arange(5), np.arange(4), prices, prices < 0)
    found = [search_orders(regressions, rng.permutation(4)) for _ in range(4)]
    chosen, _, cost = min(found, key=lambda result: result[2])
    assert cost == pytest.approx(bic(chosen.T))
    assert cost == pytest.approx(min(map(bic, all_dags)))


def test_a_class_is_as_probable_as_its_members_together(members):
    dag = np.zeros((8, 8), bool)
    dag[[0, 0, 1], [1, 2, 3]] = True
    dag[4:, 4:] = np.triu(np.ones((4, 4), bool), 1)
    graph = as_matrix(Member.plain(dag))
    pattern, log_size = classify(graph, graph < 0)
    assert np.array_equal(pattern[:-1, :-1], cpdag(dag))
    assert np.exp(log_size) == pytest.approx(len(list(members(cpdag(dag)))))


def test_a_hidden_cause_compels_what_a_measured_one_would():
    rng = np.random.default_rng(0)
    for _ in range(50):
        dag = random_dag(6, 6, rng)
        a, b = rng.choice(np.argwhere(np.triu(~(dag | dag.T), 1)))
        measured, graph = np.pad(dag, (0, 1)), as_matrix(Member.plain(dag))
        measured[-1, [a, b]] = True
        graph[a, b] = graph[b, a] = 2
        expected = cpdag(measured)
        expected[[a, b], -1] = False
        pattern = classify(graph, graph < 0)[0]
        assert np.array_equal(pattern[:-1, :-1] == 1, propagate(expected)[:-1, :-1])


@pytest.mark.parametrize("seed", range(3))
def test_a_move_predicts_what_its_refit_finds(seed, study):
    """Without prices, the predicted change in score is that of the loss."""
    rng = np.random.default_rng(seed)
    evidence = study(truth := Member.plain(random_dag(6, 7, rng)), rng, n=3000)
    score = build_score(evidence, Constraints.none(6))
    order = np.append(score.sample.channels, 6)
    start = with_hidden_cause(score.sample.moments, truth.siblings)
    base = score.fit(score.describe(as_matrix(truth)[np.ix_(order, order)].copy()), start)
    neighbourhood = score.neighbourhood(base, lenient=False)
    prices = neighbourhood._base.prices
    prices[prices < np.inf] = 0
    neighbourhood._base.to_stay[:] = 0
    moves = neighbourhood.propose(np.full((7, 7), -np.inf), 10.0, set())
    losses = [
        score.point(score.fit(score.describe(move.graph), move.values)).loss for move in moves
    ]
    errors = np.array(losses) - score.point(base).loss - [move.change for move in moves]
    assert len(moves) > 20
    assert np.median(np.abs(errors)) < 0.1


def test_fits_of_nearly_empty_graphs_use_up_the_allowance_too(study, monkeypatch):
    evidence = study(Member.plain(np.zeros((20, 20), bool)), np.random.default_rng(0), error=0.0)
    score = build_score(evidence, Constraints.none(20))
    assert len(explore(score, 32, 0).weights) > 20
    ten_fits = 10 * (3 * 21) ** 3
    monkeypatch.setattr("mc2vae_plugin.structure.exploration._WORK_A_PAIR", ten_fits / 20**2)
    assert len(explore(score, 32, 0).weights) <= 10
