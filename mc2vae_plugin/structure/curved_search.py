"""The graph under additive curved mechanisms, by order search on spline regressions."""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.measurement.moments import standardise
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores, non_normality
from mc2vae_plugin.structure.order_search import Regressions, search_orders
from mc2vae_plugin.structure.search import edge_prices
from mc2vae_plugin.structure.spline_features import SplineFeatures

#: The order search takes the corrected Gram matrix as observed. That is overconfident, so prices
#: rise by this factor times the error variance and the share of subjects who lack a channel.
_CAUTION = 10.0
#: A Jarque-Bera statistic above this (p = 0.001) is not that of Gaussian noise.
_ODD = 13.8


class CurvedGraph(NamedTuple):
    """A graph, and which of its edges bend, (M, M), in the direction that was fitted."""

    pattern: Pattern
    curved: Bools


class _Optimum(NamedTuple):
    #: -2 log posterior, with the residuals' departure from a Gaussian counted.
    cost: float
    dag: Bools
    curved: Bools
    order: Ints
    price: Floats  # (2M, M): of each channel's straight term, then of its bends


class CurvedSearch:
    """Any arrow can bend, but only a `believed` bend, (M, M), can make an edge or direct it.

    The others may be the measurement's doing. They are fitted lest a neighbour get the blame.
    """

    def __init__(
        self,
        scores: Scores,
        features: SplineFeatures,
        believed: Bools,
        surcharge: Floats,
        floor: Floats,
    ) -> None:
        moments, self.nodes = scores.moments, len(believed)
        self.features, self.n, self.surcharge = features, float(moments.n), surcharge
        self.believed, self.natural = believed, moments.natural_order
        sizes = np.array(moments.sizes)
        counts = np.bincount(moments.owner[features.latent], minlength=self.nodes)
        self.starts = np.cumsum([0, *sizes, *counts])
        error = np.bincount(moments.owner, moments.error.diagonal()) / sizes
        error = error + np.bincount(moments.owner, np.isnan(scores.values).mean(axis=0)) / sizes
        caution = 1 + _CAUTION * (error[:, None] + error + error.mean()) / 3
        self.straight, bent = (
            np.maximum(caution * edge_prices(moments, widths), floor) for widths in (sizes, counts)
        )
        self.bent = np.where((counts > 0)[:, None], bent + surcharge.clip(min=0), np.inf)

    def afresh(self, knowledge: Constraints) -> CurvedGraph:
        """Search all orders: for curves so strong that the linear graph cannot be trusted."""
        price = np.vstack([self.straight + self.surcharge, self.bent])
        rng, count = np.random.default_rng(0), min(max(300 // self.nodes, 2), 30)
        best = self._search(price, [rng.permutation(self.natural) for _ in range(count)])
        # A regression against the causal order bends too if the noise is not Gaussian. The order
        # search cannot tell, so each curved arrow must beat the best graph without it.
        margins: dict[tuple[int, int], float] = {}
        while untested := [(i, j) for i, j in np.argwhere(best.curved) if (i, j) not in margins]:
            i, j = untested[0]
            without = best.price.copy()
            without[[i, self.nodes + i], j] = np.inf
            rival = best if knowledge.required[i, j] else self._search(without, [best.order])
            margins[i, j] = rival.cost - best.cost
            best = rival if margins[i, j] < 0 else best
        pattern = Pattern.of(best.dag, knowledge)
        for i, j in np.argwhere(best.curved & self.believed):
            if pattern.lines[i, j] and margins[i, j] > self.straight[i, j]:
                pattern = pattern.direct(i, j, "nonlinearity")
        return CurvedGraph(pattern, best.curved)

    def touch_up(self, linear: Pattern, leftover: Bools, knowledge: Constraints) -> CurvedGraph:
        """Keep the linear graph's order, and add the slight curves that it leaves over."""
        dag = linear.dag()
        best, pattern = self._along(dag, leftover), linear
        if (added := best.dag & ~dag).any():
            pattern = Pattern.of(best.dag, knowledge).doubt([linear])
        for a, b in np.argwhere(leftover & self.believed):
            if not pattern.guess[a, b] & pattern.guess[b, a] or added[b, a]:
                continue
            options = [pattern.direct(i, j, "nonlinearity") for i, j in ((a, b), (b, a))]
            if added[a, b]:  # an edge with no straight part is a U, which has no inverse
                pattern = options[0]
                continue
            leftover[b, a] = True
            fits = [
                self._along(option.dag(), leftover & (best.dag | best.dag.T)) for option in options
            ]
            k = int(fits[1].cost < fits[0].cost)
            # So slight a curve could be a straight line seen backwards through odd noise.
            odd = non_normality(self.features.residuals(fits[k].dag, fits[k].curved))
            gaussian = odd[np.isin(self.features.owner, (a, b))].max() < _ODD
            if gaussian and fits[1 - k].cost - fits[k].cost > self.straight[a, b]:
                pattern, best = options[k], fits[k]
        return CurvedGraph(pattern, best.curved)

    def _along(self, dag: Bools, leftover: Bools) -> _Optimum:
        """Keep the DAG's edges, and add the curves left over; a new edge pays double."""
        straight = np.where(dag, -self.n, np.inf)
        ancestry = descendants(dag)
        may_bend = leftover & ~ancestry.T & (dag | self.believed)
        price = np.vstack([straight, np.where(may_bend, self.bent * (2 - dag), np.inf)])
        return self._search(price, [np.argsort(ancestry.sum(axis=0), kind="stable")])

    def _search(self, price: Floats, orders: list[Ints]) -> _Optimum:
        node_of = np.tile(np.arange(self.nodes), 2)
        regressions = Regressions(self.features.gram, self.n, self.starts, node_of, price)
        found = (search_orders(regressions, order) for order in orders)
        chosen, order, cost = min(found, key=lambda optimum: optimum[2])
        straight, curved = np.split(chosen.T, 2)
        dag = straight | curved
        cost -= 2 * _negentropy(self.features.residuals(dag, curved))
        return _Optimum(cost, dag, curved, order, price)


def _negentropy(residuals: Floats) -> float:
    """Return the log-likelihood gained by not assuming Gaussian columns (Hyvärinen 1998)."""
    z, counts = standardise(residuals)
    peaked = (np.logaddexp(z, -z) - np.log(2)).sum(axis=0) / counts - 0.37457
    lopsided = (z * np.exp(-(z**2) / 2)).sum(axis=0) / counts
    return float(counts @ (79.047 * peaked**2 + 7.4129 * lopsided**2))
