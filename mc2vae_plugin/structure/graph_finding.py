"""From evidence to a graph: search, withhold fragile arrows, add those that shapes support."""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.curvature import leftover_curvature, some_order_is_linear, trace_floor
from mc2vae_plugin.structure.curved_search import CurvedSearch
from mc2vae_plugin.structure.orientation import NoiseShapes
from mc2vae_plugin.structure.rivals import Rivals
from mc2vae_plugin.structure.search import edge_prices, search
from mc2vae_plugin.structure.spline_features import Mechanisms, SplineFeatures

#: A curve that explains this share of the noise is too strong for the linear graph to stand,
#: and too strong to blame on the measurement.
_STRONG_CURVE = 0.05
#: Two channels that knowledge keeps apart are still joined, unseen, at this many times the price.
_INSISTENCE = 2.0


class Findings(NamedTuple):
    """The graph, and its mechanisms if some of them are curved."""

    pattern: Pattern
    mechanisms: Mechanisms | None
    #: Other classes that the data leave plausible. Only linear mechanisms have any.
    rivals: list[Pattern]
    #: The pairs that knowledge keeps apart although the data join them: (M, M).
    overruled: Bools
    #: The linear graph's edges that curves elsewhere could explain, and that were dropped: (M, M).
    traces: Bools


class _Graphs(NamedTuple):
    best: Pattern
    rivals: list[Pattern]
    linear: Pattern
    curved: Bools
    features: SplineFeatures | None


def find_graph(
    scores: Scores, latents: Floats, knowledge: Constraints, keeps_shape: Bools
) -> Findings:
    """Find the graph. `keeps_shape[m]` says whether m's scores keep its latent's shape.

    If the data insist on an edge that is forbidden both ways, a search without it would explain
    the dependence by inventing colliders. So it is only made dear, and dropped afterwards.
    """
    apart = knowledge.forbidden & knowledge.forbidden.T
    lenient = Constraints(knowledge.required, knowledge.forbidden & ~apart)
    dearer = _INSISTENCE * apart * edge_prices(scores.moments)
    graphs = _find(scores, latents, lenient, dearer, keeps_shape)
    overruled = apart & graphs.best.joined
    pattern = graphs.best.without(apart)
    if pattern is None:
        graphs = _find(scores, latents, knowledge, dearer, keeps_shape)
        pattern = graphs.best
    curved, mechanisms = graphs.curved & pattern.arrows, None
    if graphs.features is not None and curved.any():
        mechanisms = graphs.features.mechanisms(pattern.dag(), curved)
    rivals = [kept for rival in graphs.rivals if (kept := rival.without(apart))]
    traces = graphs.linear.joined & ~graphs.best.joined & ~apart
    return Findings(pattern, mechanisms, rivals, np.triu(overruled), np.triu(traces))


def _find(
    scores: Scores,
    latents: Floats,
    knowledge: Constraints,
    surcharge: Floats,
    keeps_shape: Bools,
) -> _Graphs:
    moments = scores.moments
    # Knowledge becomes prices that no likelihood can outweigh.
    firm = 1e3 * moments.n * (knowledge.forbidden.astype(float) - knowledge.required)
    surcharge = surcharge + firm + _seldom_together(scores)
    candidates = search(moments, surcharge)
    shapes = NoiseShapes(scores, keeps_shape, candidates[0].dag)
    rivals = Rivals(candidates, knowledge, shapes)
    linear = rivals.rank()[0]

    both_ways = leftover_curvature(scores, linear)
    shares = both_ways.max(axis=0)
    believed = _believed_curves(scores, shares, keeps_shape) if shares.any() else shares > 0
    if not shares[believed].any() or some_order_is_linear(scores):
        best, *others = rivals.rank(heed_cumulants=True)
        return _Graphs(best, others, best, np.zeros_like(believed), None)

    features = SplineFeatures(scores, latents)
    floor = trace_floor(moments, linear.marks, shares > 0)
    curved_search = CurvedSearch(scores, features, believed, surcharge, floor)
    # Odd noise can make a strong curve in one direction, but not in both.
    strength = (both_ways * believed).max(axis=(1, 2)).min()
    if math.sqrt(strength) - 3 / math.sqrt(len(latents)) > math.sqrt(_STRONG_CURVE):
        pattern, curved = curved_search.afresh(knowledge)
    else:
        dearer = surcharge + np.maximum(floor - edge_prices(moments), 0)
        pattern = Rivals(search(moments, dearer), knowledge, shapes).rank()[0]
        leftover = leftover_curvature(scores, pattern).max(axis=0) > 0
        pattern, curved = curved_search.touch_up(pattern, leftover, knowledge)
    pattern = shapes.orient(pattern, pattern.lines & ~curved & ~curved.T)
    return _Graphs(pattern, [], linear, curved, features)


def _seldom_together(scores: Scores) -> Floats:
    """Return a surcharge on pairs that fewer subjects have than the moments take for granted."""
    first = np.cumsum([0, *scores.moments.sizes[:-1]])
    seen = (~np.isnan(scores.values[:, first])).astype(float)
    both = np.maximum(seen.T @ seen, 1)
    overrated = np.outer(both.diagonal(), both.diagonal()) / len(seen) / both
    return np.asarray(edge_prices(scores.moments) * np.maximum(overrated - 1, 0))


def _believed_curves(scores: Scores, shares: Floats, keeps_shape: Bools) -> Bools:
    """Return the arrows whose curves could not be the measurement's doing."""
    # A bent measurement curves a relation that is there, but it cannot make a U of a line.
    owner, linear = scores.moments.owner, np.zeros(shares.shape)
    np.maximum.at(linear, (owner[:, None], owner), scores.covariance**2)
    return np.asarray(
        np.outer(keeps_shape, keeps_shape) | (shares > np.maximum(linear, _STRONG_CURVE))
    )
