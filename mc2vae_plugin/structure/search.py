"""From the evidence to a posterior over graphs: build the score, start in many places, explore."""

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.progress import track
from mc2vae_plugin.structure.curvature import find_curvature
from mc2vae_plugin.structure.curves import CurveTerm
from mc2vae_plugin.structure.estimate import with_hidden_cause
from mc2vae_plugin.structure.exploration import Exploration
from mc2vae_plugin.structure.parameters import ARROW, HIDDEN
from mc2vae_plugin.structure.prices import edge_prices
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.score import GraphScore
from mc2vae_plugin.structure.shapes import ShapeTerm
from mc2vae_plugin.structure.starts import crowded_sets, expected_covariance, ordered_dag

#: By how much the order search is overconfident is unknown, so it tries these factors in turn.
#: With fewer, `small` and `weak` miss 0.15 to 0.2 more links a study.
_CAUTION = (4.0, 2.0, 8.0, 2.0, 4.0, 1.3)
#: The order searches at ten channels, and the expansions without a gain after which the walk
#: stops; with resamples, and without. More of either only steadies the supports between seeds.
_STARTS, _QUICK_STARTS = 24, 10
_PATIENCE, _QUICK_PATIENCE = 32, 6
#: The sets that a hidden cause of many is tried on, and the searches from each. With one set,
#: `frailty` has 0.9 more wrong arrows a study, and with one search 1.9.
_CROWDED_SETS = _EM_ROUNDS = 3
#: A graph may have this many weights, and three more a latent.
_MOST_WEIGHTS = 1000
#: Classes of less weight than this are left out of the posterior.
_NEGLIGIBLE = 1e-4


def build_score(evidence: Evidence, knowledge: Constraints) -> GraphScore:
    """Return the score, whose terms for shapes and curves a quick pilot graph switches on."""
    sample = Sample.of(evidence)
    moments, knowledge = sample.moments, knowledge.select(sample.channels)
    prices, covariance = edge_prices(sample, knowledge)[0, :-1, :-1], moments.plausible_covariance
    rng = np.random.default_rng(0)
    pilot = ordered_dag(moments, covariance, prices, knowledge.required, rng, max(_CAUTION))
    if np.array(moments.sizes) @ pilot @ moments.sizes > _MOST_WEIGHTS + 3 * len(covariance):
        raise InputError(
            f"The graph between these {len(pilot)} channels is too dense to search. Columns that "
            "measure one thing cause this when each is its own channel. Group them with "
            "channels=, or use fewer channels or latents."
        )
    shapes, curvature = ShapeTerm(sample, pilot), find_curvature(sample, pilot)
    curves = CurveTerm(sample, curvature.may_bend)
    if curves.features:
        dag = ordered_dag(moments, curves.features.gram, prices, knowledge.required, rng, 1, curves)
        if not curves.is_additive(dag):
            curves = CurveTerm(sample, curvature.turning, additive=False)
    return GraphScore(sample, knowledge, shapes, curves, curvature.roughness)


def explore(score: GraphScore, resamples: int, seed: int) -> GraphPosterior:
    """Return the posterior, averaged over so many resamples of the subjects, or over none."""
    sample, features = score.sample, score.curves.features
    rng = np.random.default_rng(seed if resamples else 0)
    covariance = features.gram if features else sample.moments.plausible_covariance
    deviations: Floats = np.zeros((1, *covariance.shape))
    if resamples:
        rows = np.hstack([sample.completed, features.values]) if features else sample.completed
        deviations = sample.deviations(rows, resamples, rng)
    exploration = Exploration(score, deviations)
    _start_from_orders(exploration, covariance, deviations, rng)
    exploration.walk(patience=1)
    _start_from_hidden_causes(exploration, rng)
    exploration.walk(patience=_PATIENCE if resamples else _QUICK_PATIENCE)

    weights, back = exploration.weights(), np.argsort(sample.channels)
    kept = np.argsort(-weights)[: np.count_nonzero(weights > _NEGLIGIBLE)]
    patterns = np.array([exploration.found[k].described.pattern for k in kept])[:, :, back]
    between, siblings = patterns[:, back], patterns[:, -1] == ARROW
    weights = weights[kept] / weights[kept].sum()
    return GraphPosterior(weights, between == ARROW, between == HIDDEN, siblings)


def _start_from_orders(
    exploration: Exploration, covariance: Floats, deviations: Floats, rng: np.random.Generator
) -> None:
    """Search orders on the moments, and then on resamples, whose optima may lie far off."""
    score = exploration.score
    moments, prices = score.sample.moments, score.prices[0, :-1, :-1]
    required = score.required[:-1, :-1].copy()
    start = with_hidden_cause(moments, score.required[-1])
    count = _STARTS if len(deviations) > 1 else _QUICK_STARTS
    for k in track(range(min(max(10 * count // len(prices), 3), count)), "Starting graphs"):
        gram = covariance
        if score.invariance and k % 3 == 2:  # pooled conditions show links that none of them has
            gram = score.invariance.control_covariance
        elif k >= len(_CAUTION) and len(deviations) > 1:
            gram = positive_definite(covariance + deviations[k], 1e-7)
        caution = _CAUTION[k % len(_CAUTION)] / (2 if score.curves.features else 1)
        dag = ordered_dag(moments, gram, prices, required, rng, caution, score.curves)
        graph = np.zeros(score.required.shape, dtype=np.int8)
        graph[:-1, :-1] = dag
        exploration.descend(graph, start)


def _start_from_hidden_causes(exploration: Exploration, rng: np.random.Generator) -> None:
    """Let a hidden cause replace the edges of a crowded set, and alternate fits with searches."""
    score, best = exploration.score, exploration.best.described.graph
    moments = score.sample.moments
    for members in crowded_sets(best, _CROWDED_SETS):
        members &= score.prices[0, -1] < np.inf
        graph = best * (score.required | ~np.outer(members, members))
        graph[-1], covariance = members, with_hidden_cause(moments, members)
        for _ in range(_EM_ROUNDS):
            if (scored := exploration.descend(graph, covariance)) is None:
                break
            implied = score.point(scored).covariance
            covariance = expected_covariance(moments.plausible_covariance, implied)
            dag = ordered_dag(moments, covariance, score.prices[0], score.required, rng, 2.0)
            graph = dag.astype(np.int8)
