"""From evidence to a graph: search, withhold fragile arrows, add those that shapes support."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.knowledge import Constraints
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.curvature import leftover_curvature, some_order_is_linear, trace_floor
from mc2vae_plugin.structure.curved_search import CurvedSearch
from mc2vae_plugin.structure.moments import EvidenceMoments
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
    #: The pairs that knowledge keeps apart although the data join them: (M, M).
    overruled: Bools
    #: Other classes that the data leave plausible, under linear mechanisms.
    rivals: list[Pattern]


def find_graph(
    scores: Scores, latents: Floats, knowledge: Constraints, faithful: Callable[[int], bool]
) -> Findings:
    """Find the graph. `faithful(m)` says whether m's scores keep its latent's shape."""
    moments = scores.moments
    apart = knowledge.forbidden & knowledge.forbidden.T
    knowledge = Constraints(knowledge.required, knowledge.forbidden & ~apart)
    surcharge = _surcharge(moments, knowledge, apart) + _seldom_together(scores)
    shapes = NoiseShapes(scores, faithful)
    rivals = Rivals(search(moments, surcharge), knowledge, shapes)
    pattern = rivals.rank()[0]
    mechanisms, others = None, []

    shares = leftover_curvature(scores, pattern.dag())
    believed = _believed_curves(scores, shares, faithful) if shares.any() else shares > 0
    strength = (shares * believed).max()
    if strength > 0 and not some_order_is_linear(scores):
        features = SplineFeatures(scores, latents)
        curved_search = CurvedSearch(scores, features, believed, surcharge)
        if math.sqrt(strength) - 3 / math.sqrt(len(latents)) > math.sqrt(_STRONG_CURVE):
            pattern, curved = curved_search.afresh(knowledge)
        else:
            dearer = surcharge + np.maximum(trace_floor(moments) - edge_prices(moments), 0)
            pattern = Rivals(search(moments, dearer), knowledge, shapes).rank()[0]
            leftover = leftover_curvature(scores, pattern.dag()) > 0
            pattern, curved = curved_search.touch_up(pattern, leftover, knowledge)
        straight = pattern.lines & ~curved & ~curved.T
        pattern = shapes.orient(pattern, straight)
        if (curved := curved & pattern.arrows & ~apart).any():
            mechanisms = features.mechanisms(pattern.without(apart).dag(), curved)
    else:
        pattern, *others = rivals.rank(heed_cumulants=True)
    overruled = np.triu(apart & (pattern.marks | pattern.marks.T))
    others = [other.without(apart) for other in others]
    return Findings(pattern.without(apart), mechanisms, overruled, others)


def _surcharge(moments: EvidenceMoments, knowledge: Constraints, apart: Bools) -> Floats:
    """Turn knowledge into prices that no likelihood can outweigh.

    Pairs forbidden both ways are the exception. If the data insist on such an edge, a search
    without it would explain the dependence by inventing colliders, so it is dropped afterwards.
    """
    firm = 1e3 * moments.n * (knowledge.forbidden.astype(float) - knowledge.required)
    return np.asarray(firm + _INSISTENCE * apart * edge_prices(moments))


def _seldom_together(scores: Scores) -> Floats:
    """Return a surcharge on pairs that fewer subjects have than the moments take for granted."""
    first = np.cumsum([0, *scores.moments.sizes[:-1]])
    seen = (~np.isnan(scores.values[:, first])).astype(float)
    both = np.maximum(seen.T @ seen, 1)
    overrated = np.outer(both.diagonal(), both.diagonal()) / len(seen) / both
    return np.asarray(edge_prices(scores.moments) * np.maximum(overrated - 1, 0))


def _believed_curves(scores: Scores, shares: Floats, faithful: Callable[[int], bool]) -> Bools:
    """Return the arrows whose curves could not be the measurement's doing."""
    kept = np.array([faithful(m) for m in range(len(shares))])
    # A bent measurement curves a relation that is there, but it cannot make a U of a line.
    owner, linear = scores.moments.owner, np.zeros(shares.shape)
    np.maximum.at(linear, (owner[:, None], owner), scores.covariance**2)
    return np.asarray(np.outer(kept, kept) | (shares > np.maximum(linear, _STRONG_CURVE)))
