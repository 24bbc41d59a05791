"""Choose the curves, thresholds and products by which the covariates act on the channels.

Whatever a straight adjustment leaves in several channels passes for edges between them. So terms
are added one at a time, as in forward stepwise regression, while the best of them explains more of
some channel's leading components than chance would.
"""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtri, fdtrc

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.treatments.terms import CAP, CUBE, LOG, PRODUCT, SQUARE, STEP, Term

#: The chance that covariates whose effects are all straight get a term.
_LEVEL = 0.01
#: A threshold is placed among this many quantiles, with at least `_SIDE` subjects on each side.
_BINS, _SIDE = 250, 10
#: Products are sought among this many columns: those with the strongest effects of their own.
_INTERACTING = 15
_MOST_TERMS = 40


class _Candidates:
    """Terms, with their values on each row, or on each of the `bins` that the rows fall in."""

    def __init__(
        self, terms: list[Term], values: Floats, bins: Ints | None, fit: "ForwardSelection"
    ) -> None:
        sizes = fit.weight if bins is None else np.bincount(bins, fit.weight)
        values[gaps := np.isnan(values)] = 0
        values -= (values @ sizes / (~gaps @ sizes + 1e-9))[:, None]
        values[gaps] = 0
        self.terms, self.values, self.bins, self.weight = terms, values, bins, fit.weight
        searches = Counter(term.search for term in terms)
        #: A cut that was searched for pays for the search.
        self.tries = np.array([searches[term.search] for term in terms])
        self.norms = values**2 @ sizes
        #: What the fit leaves of the squared norms, and of the products with the responses.
        self.left = self.norms - np.sum(self.project(fit.basis) ** 2, axis=1)
        self.cross = self.project(fit.residuals)

    def project(self, v: Floats) -> Floats:
        """Return the (terms, k) weighted inner products with the rows of v, which is (k, n)."""
        if self.bins is None:
            return np.asarray(self.values @ (self.weight * v).T)
        return self.values @ np.array([np.bincount(self.bins, self.weight * row) for row in v]).T


class ForwardSelection:
    """The weighted regression of `responses` (n, r) on covariates `z` (n, q) and their terms.

    The terms that earn their place are chosen among curves in the `curved` columns, which come
    with their means and deviations, and products of the `interacting` ones.
    """

    def __init__(
        self,
        z: Floats,
        responses: Floats,
        source: Ints,
        design: RowDesign,
        curved: Mapping[int, tuple[float, float]],
        interacting: Ints,
    ) -> None:
        #: `source` holds the user's column behind each working column.
        self.columns, self.source = list(np.ascontiguousarray(z.T)), source.tolist()
        self.weight = np.ones(len(z)) if design.weight is None else design.weight
        self.group, self.design, responses = design.group, design, design.centred(responses)
        filled = np.vstack([np.ones(len(z)), design.centred(np.nan_to_num(z)).T])
        weighted = filled * self.weight
        values, vectors = np.linalg.eigh(weighted @ filled.T)
        kept = values > 1e-12 * values[-1]
        self.basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ filled  # (k, n), orthonormal
        self.residuals = responses.T - (self.basis * self.weight @ responses).T @ self.basis
        self.squares = self.residuals**2 @ self.weight + 1e-9
        #: The chosen terms, and their weights as in `Terms`.
        self.terms: list[Term] = []
        self.weights: list[Floats] = []
        self._pools = [self._curves(j, *units) for j, units in curved.items()]
        strength = np.abs(weighted[1:] @ responses).max(axis=1)[interacting]
        strongest = sorted(interacting[np.argsort(-strength)[:_INTERACTING]])
        self._offer_products(list(combinations(strongest, 2)))
        while len(self.terms) < min(_MOST_TERMS, self._freedom // 10) and (best := self._best()):
            if (term := self._add(*best)) and term.form != PRODUCT:
                self._offer_products([(len(self.columns) - 1, b) for b in strongest])

    def levels_differ(self, j: int) -> bool:
        """Say whether column j's values differ in their effects as no simple curve would.

        Then the curve has a bend for every fourth value, or fails an F-test of lack of fit.
        """
        seen = ~np.isnan(self.columns[j]) & (self.weight > 0)
        level = pd.factorize(self.columns[j][seen])[0]
        rows = np.vstack([self.weight, self.residuals])[:, seen]
        # A group counts once at each level, unless the column is what names the groups.
        if self.group is not None and (level != pd.factorize(self.group[seen])[0]).any():
            means = pd.DataFrame(rows.T).groupby([level, self.group[seen]]).mean()
            level, rows = means.index.get_level_values(0).to_numpy(), means.to_numpy().T
        sums, w, residuals = partial(np.bincount, level), rows[0], rows[1:]
        sizes = sums()
        bends = sum(term.a == j and term.form != PRODUCT for term in self.terms)
        if 4 * bends >= len(sizes) or len(sizes) < 3 or not (freedom := len(level) - len(sizes)):
            return 4 * bends >= len(sizes)
        between = np.array([np.sum(sums(w * e) ** 2 / sums(w * w)) for e in residuals])
        within = np.array([e @ e - np.sum(sums(e) ** 2 / sizes) for e in residuals])
        ratio = between / (len(sizes) - 2) / (within / freedom + 1e-300)
        return bool(fdtrc(len(sizes) - 2, freedom, ratio.max()) < _LEVEL / len(ratio))

    @property
    def _freedom(self) -> int:
        return len(self.weight) - len(self.basis) - max(len(self.design.conditions), 1)

    def _curves(self, j: int, centre: float, spread: float) -> _Candidates:
        """Return column j's own terms, which are screened on its quantile bins."""
        z = self.columns[j]
        ranked = np.sort(z[~np.isnan(z)])
        n = len(ranked)
        starts = np.flatnonzero(np.diff(ranked, prepend=-np.inf))
        if len(starts) > _BINS:
            starts = np.unique(np.searchsorted(ranked, ranked[np.arange(_BINS) * n // _BINS]))
        inner = starts[(starts >= _SIDE) & (starts <= n - _SIDE)]
        cuts = ((ranked[inner - 1] + ranked[inner]) / 2).tolist()
        terms = [Term(SQUARE, j, j), Term(CUBE, j, j)]
        if (lowest := centre + spread * ranked[0]) > -1e-9:  # log(x) or, if x can be 0, log(x + 1)
            terms.append(Term(LOG, j, j, ranked[0], -(centre + (lowest < 1e-9)) / spread))
        terms += [Term(STEP, j, j, cut) for cut in cuts]
        terms += [Term(CAP, j, j, cut) for cut in cuts[:: 1 + len(cuts) // 20]]
        bins = np.searchsorted([*ranked[starts[1:]], np.inf], z, "right")  # gaps have the last
        means = np.bincount(bins, z) / np.bincount(bins)
        values = np.array([term.evaluate(means, means) for term in terms])
        values[:, np.isnan(means)] = np.nan
        return _Candidates(terms, values, bins, self)

    def _offer_products(self, pairs: list[tuple[int, int]]) -> None:
        if terms := [Term(PRODUCT, a, b) for a, b in pairs if self.source[a] != self.source[b]]:
            values = np.array([self.columns[term.a] * self.columns[term.b] for term in terms])
            self._pools.append(_Candidates(terms, values, None, self))

    def _ratio(self, explained: Floats) -> Floats:
        """Return twice the log likelihood ratio, given what a term explains of each response."""
        share = np.minimum(explained / self.squares, 0.999)
        return np.asarray(-self._freedom * np.log1p(-share))

    def _best(self) -> tuple[_Candidates, int, float] | None:
        """Return the likeliest candidate and its Bonferroni bar, if it passes that.

        Candidates are screened as if all rows were independent.
        """
        tests = len(self.squares) * sum(np.sum(1 / pool.tries) for pool in self._pools)
        level, best, margin = chdtri(1, _LEVEL / max(tests, 1)), None, 0.0
        for pool in self._pools:
            left = np.where(pool.left > 1e-6 * pool.norms + 1e-9, pool.left, np.inf)[:, None]
            bars = level + 2 * np.log(pool.tries)
            margins = self._ratio(pool.cross**2 / left).max(axis=1) - bars
            if margins[k := int(margins.argmax())] > margin:
                best, margin = (pool, k, bars[k]), margins[k]
        return best

    def _add(self, pool: _Candidates, k: int, bar: float) -> Term | None:
        """Adjust for a candidate and return it, if it is new and passes the bar by design."""
        term, pool.left[k] = pool.terms[k], 0
        weights, column = term.fit(self.columns[term.a], self.columns[term.b])
        new = self.design.centred(np.nan_to_num(column[:, None]))[:, 0]
        new -= self.basis @ (self.weight * new) @ self.basis
        if (norm := self.weight @ new**2) < 1e-3 * len(new):
            return None
        new /= np.sqrt(norm)
        slopes = self.residuals @ (self.weight * new)
        if (self._ratio(slopes**2) / self._design_effect(new)).max() <= bar:
            # The best cut speaks for all others of its search.
            pool.left[[other.search == term.search for other in pool.terms]] = 0
            return None
        for pool in self._pools:
            overlap = pool.project(new[None])
            pool.left -= overlap[:, 0] ** 2
            pool.cross -= overlap * slopes
        self.basis = np.vstack([self.basis, new])
        self.residuals -= np.outer(slopes, new)
        self.squares -= slopes**2
        self.columns.append(column)
        self.source.append(self.source[term.a])
        self.terms.append(term)
        self.weights.append(weights)
        return term

    def _design_effect(self, t: Floats) -> Floats:
        """Return by how much weights w and groups inflate the variance of each slope on t.

        That is sum(w^2 t^2) + rho * sum(w_i t_i w_j t_j), for t of unit norm, over the pairs of
        rows in one group, whose residuals correlate by rho (Moulton's factor).
        """
        w, group = self.weight, self.group
        alone = np.full(len(self.squares), np.sum((w * t) ** 2))
        if group is None:
            return alone

        def over_pairs(v: Floats) -> float:
            return float(np.sum(np.bincount(group, w * v) ** 2) - np.sum((w * v) ** 2))

        covariance = np.array([over_pairs(e) for e in self.residuals]) / (over_pairs(w**0) + 1e-9)
        rho = np.clip(covariance * w.sum() / self.squares, 0, 1)
        return np.asarray(alone + rho * max(over_pairs(t), 0))
