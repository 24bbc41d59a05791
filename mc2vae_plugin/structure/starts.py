"""Graphs to start from: quick searches over causal orders, with or without a hidden cause."""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure.curves import CurveTerm
from mc2vae_plugin.structure.order_search import Regressions, search_orders


def ordered_dag(
    moments: EvidenceMoments,
    covariance: Floats,
    prices: Floats,
    required: Bools,
    rng: np.random.Generator,
    caution: float,
    curves: CurveTerm | None = None,
) -> Bools:
    """Return the DAG that an order search reaches from a shuffled order.

    `covariance` is over the latents, and then a hidden cause of many or else the `curves`' bends.
    The search takes it as observed, which is overconfident, so prices are raised by `caution`.
    """
    nodes, size = len(prices), len(moments.owner)
    sizes = [*moments.sizes, *[1] * (nodes - len(moments.sizes))]
    if curves and curves.features:
        sizes += np.bincount(curves.features.source, minlength=nodes).tolist()
        prices = np.vstack([prices, np.where(prices < math.inf, curves.prices, math.inf)])
    gram = covariance.copy()
    gram[:size, :size] += moments.error / 20  # keeps nearly singular directions from dominating
    starts, node_of = np.cumsum([0, *sizes]), np.arange(len(prices)) % nodes
    regressions = Regressions(gram, float(moments.n), starts, node_of, caution * prices, required)
    order = rng.permutation(nodes)
    if required.any():
        order = order[np.argsort(descendants(required).sum(axis=0)[order], kind="stable")]
    chosen = search_orders(regressions, order)[0]
    return np.ascontiguousarray(chosen.T.reshape(-1, nodes, nodes).any(axis=0))


def crowded_sets(graph: Ints, most: int) -> list[Bools]:
    """Return sets of channels that may share a hidden cause, likeliest first.

    Such a cause joins all its children, so each pair of them lies on several triangles. The
    first set is the union of the others.
    """
    joined = ((graph + graph.T) > 0).astype(np.float32)
    triangles = np.triu((joined @ joined) * joined)
    pairs = np.argwhere(triangles > 1)[np.argsort(-triangles[triangles > 1], kind="stable")]
    closed = (joined + np.eye(len(joined))) > 0
    sets = closed[pairs[:, 0]] & closed[pairs[:, 1]]
    distinct = {members.tobytes(): members for members in (sets.sum(axis=0) > 0, *sets)}
    return list(distinct.values())[: most if len(sets) else 0]


def expected_covariance(free: Floats, implied: Floats) -> Floats:
    """Return the latents' `free` covariance, followed by what it implies for the hidden cause.

    This is the E step of structural EM, under a fitted graph's `implied` covariance, (L, L).
    """
    gain = np.linalg.solve(implied[:-1, :-1], implied[:-1, -1])
    cross = free @ gain
    joint = np.eye(len(implied))
    joint[:-1, :-1] = free
    joint[-1, :-1] = joint[:-1, -1] = cross / math.sqrt(1 + gain @ (cross - implied[:-1, -1]))
    return joint
