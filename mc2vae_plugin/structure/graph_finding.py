"""From evidence to a graph: search, withhold fragile arrows, add those that shapes support."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.knowledge import Constraints
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.curvature import leftover_curvature, some_order_is_linear
from mc2vae_plugin.structure.curved_search import CurvedGraph, search_curved
from mc2vae_plugin.structure.moments import EvidenceMoments
from mc2vae_plugin.structure.orientation import orient_by_noise
from mc2vae_plugin.structure.search import edge_prices, search

import os

#: An arrow stays only if every graph without it is less probable by a factor of e.
_ARROW_MARGIN = float(os.environ.get("TAU", 2))
#: Where the measurement may itself bend, a curve must explain this share to be believed.
_PLAIN_CURVE = 0.05


@dataclass(frozen=True)
class Findings:
    """The graph, and its mechanisms if some of them are curved."""

    pattern: Pattern
    curves: CurvedGraph | None


def find_graph(
    scores: Scores, latents: Floats, knowledge: Constraints, faithful: Callable[[int], bool]
) -> Findings:
    """Find the graph. `faithful(m)` says whether m's scores keep its latent's shape."""
    surcharge = _surcharge(scores.moments, knowledge)
    best, *rivals = search(scores.moments, surcharge).candidates
    close = [rival for rival in rivals if rival.score < best.score + _ARROW_MARGIN]
    pattern = Pattern.of(best.dag, knowledge).doubt([Pattern.of(c.dag, knowledge) for c in close])
    pattern = orient_by_noise(pattern, scores, faithful)
    may_bend = _may_bend(scores, pattern.dag(), faithful)
    if may_bend.any() and not some_order_is_linear(scores):
        curves = search_curved(scores, latents, may_bend, surcharge, knowledge, best.dag)
        if curves is not None:
            return Findings(curves.pattern, curves)
    return Findings(pattern, None)


def _surcharge(moments: EvidenceMoments, knowledge: Constraints) -> Floats:
    """Turn knowledge into prices that no likelihood can outweigh."""
    return 1e3 * moments.n * (knowledge.forbidden.astype(float) - knowledge.required)


def _may_bend(scores: Scores, dag: Bools, faithful: Callable[[int], bool]) -> Bools:
    """Return the arrows that may be curved: none, unless the linear fit leaves a curve over."""
    shares = leftover_curvature(scores, dag)
    if not shares.any():
        return shares > 0
    kept = np.array([faithful(m) for m in range(len(dag))])
    # A bent measurement curves a relation that is there, but it cannot make a U of a line.
    owner, linear = scores.moments.owner, np.zeros(dag.shape)
    np.maximum.at(linear, (owner[:, None], owner), scores.covariance**2)
    allowed = np.outer(kept, kept) | (shares > np.maximum(linear, _PLAIN_CURVE))
    return np.asarray(allowed & (shares[allowed] > 0).any())
