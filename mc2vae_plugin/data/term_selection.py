"""Choose the curves, thresholds and products by which the covariates act on the channels.

Whatever a straight adjustment leaves in several channels passes for edges between them. So terms
are added one at a time, as in forward stepwise regression, while the best of them explains more of
some channel's leading components than chance would.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.treatments.terms import (
    CAP,
    CUBE,
    LOG,
    PRODUCT,
    SQUARE,
    STEP,
    Terms,
    evaluate,
)

#: The chance that covariates whose effects are all straight get a term.
_LEVEL = 0.01
#: A threshold is placed among this many quantiles, with at least `_SIDE` subjects on each side.
_BINS, _SIDE = 250, 10
#: Products are sought among this many columns: those with the strongest effects of their own.
_INTERACTING = 15
_MOST_TERMS = 40


class Term(NamedTuple):
    """A candidate, as `evaluate` takes it."""

    form: int
    a: int
    b: int
    cut: float = 0.0
    edge: float = 0.0


class Curves:
    """The candidate terms of one column. They are screened on its quantile bins."""

    def __init__(self, z: Floats, j: int, zero: float, unit: float) -> None:
        self.order = np.argsort(z)[: np.sum(~np.isnan(z))]
        ranked, n = z[self.order], len(self.order)
        starts = np.flatnonzero(np.diff(ranked, prepend=-np.inf))
        if len(starts) > _BINS:
            starts = np.unique(np.searchsorted(ranked, ranked[np.arange(_BINS) * n // _BINS]))
        self.starts, sizes = starts, np.diff(starts, append=n)
        means = (np.add.reduceat(ranked, starts) / sizes)[:, None]
        inner = starts[(starts >= _SIDE) & (starts <= n - _SIDE)]
        cuts = (ranked[inner - 1] + ranked[inner]) / 2
        smooth = [Term(SQUARE, j, j), Term(CUBE, j, j)]
        # The logarithm of x or, if it can be 0, of x + 1; `zero` and `unit` are standardised.
        if (lowest := (ranked[0] - zero) / unit) > -1e-9:
            smooth.append(Term(LOG, j, j, ranked[0], zero - unit * (lowest < 1e-9)))
        searched = {STEP: cuts, CAP: cuts[:: 1 + len(cuts) // 20]}
        self.terms = smooth + [Term(form, j, j, c) for form, at in searched.items() for c in at]
        columns = [evaluate(term.form, means, means, term.cut, term.edge) for term in smooth]
        columns += [evaluate(form, means, means, at) for form, at in searched.items()]
        self.values = np.hstack(columns)  # (bins, terms)
        self.values -= sizes @ self.values / n
        self.norms = sizes @ self.values**2
        #: A cut that was searched for pays for the search.
        self.tries = np.array([len(searched.get(term.form, [0])) for term in self.terms])

    def project(self, v: Floats) -> Floats:
        """Return the (terms, k) inner products with the columns of v, which is (n, k)."""
        return np.asarray(self.values.T @ np.add.reduceat(v[self.order], self.starts))


class Products:
    """The candidate products of pairs of columns."""

    def __init__(self, columns: list[Floats], pairs: list[tuple[int, int]]) -> None:
        self.terms = [Term(PRODUCT, a, b) for a, b in pairs]
        self.values = np.array([_centred(columns[a] * columns[b]) for a, b in pairs])
        self.norms = np.einsum("ij,ij->i", self.values, self.values)
        self.tries = np.ones(len(pairs))

    def project(self, v: Floats) -> Floats:
        """Return the (terms, k) inner products with the columns of v, which is (n, k)."""
        return self.values @ v


class ForwardSelection:
    """The regression of `responses` (n, r) on the covariates `z` (n, q) and the terms so far."""

    def __init__(self, z: Floats, responses: Floats, source: Ints) -> None:
        #: `source` holds the user's column behind each working column.
        self.columns, self.source = list(z.T), source.tolist()
        filled = np.nan_to_num(z)
        values, vectors = np.linalg.eigh(filled.T @ filled)
        kept = values > 1e-12 * values[-1]
        self.basis = filled @ (vectors[:, kept] / np.sqrt(values[kept]))  # orthonormal
        self.residuals = responses - self.basis @ (self.basis.T @ responses)
        self.strength = np.abs(filled.T @ responses).max(axis=1)
        self.chosen: list[tuple[Term, Floats]] = []
        #: Candidates, with what is left of their squared norms and their products with responses.
        self._pools: list[tuple[Curves | Products, Floats, Floats]] = []

    def run(self, curves: Iterable[Curves], free: Ints) -> Terms | None:
        """Return the terms that earn their place, among `curves` and products of `free` columns."""
        strongest = sorted(free[np.argsort(-self.strength[free])[:_INTERACTING]].tolist())
        for pool in curves:
            self._offer(pool)
        self._offer_products(list(combinations(strongest, 2)))
        while len(self.chosen) < min(_MOST_TERMS, self._freedom // 10) and (term := self._best()):
            if self._add(term) and term.form != PRODUCT:
                self._offer_products([(len(self.columns) - 1, b) for b in strongest])
        if not self.chosen:
            return None
        terms = np.array([term for term, _ in self.chosen]).T
        weights = np.array([weights for _, weights in self.chosen]).T
        return Terms(terms[0].astype(int), terms[1:3].astype(int), terms[3:], weights)

    def levels_differ(self, column: Floats, levels: Floats) -> bool:
        """Say whether some response's residuals differ between the levels, by an F-test."""
        from scipy.special import fdtrc

        seen = ~np.isnan(column)
        level, residuals = np.searchsorted(levels, column[seen]), self.residuals[seen]
        sums = np.array([np.bincount(level, residual) for residual in residuals.T])
        between = sums**2 @ (1 / np.bincount(level))
        within, freedom = np.sum(residuals**2, axis=0) - between, len(level) - len(levels)
        ratio = between / (len(levels) - 2) / (within / freedom + 1e-300)
        return bool(fdtrc(len(levels) - 2, freedom, ratio.max()) < _LEVEL / len(ratio))

    @property
    def _freedom(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1] - 2)

    def _offer(self, pool: Curves | Products) -> None:
        left = pool.norms - np.sum(pool.project(self.basis) ** 2, axis=1)
        self._pools.append((pool, left, pool.project(self.residuals)))

    def _offer_products(self, pairs: list[tuple[int, int]]) -> None:
        if pairs := [(a, b) for a, b in pairs if self.source[a] != self.source[b]]:
            self._offer(Products(self.columns, pairs))

    def _best(self) -> Term | None:
        """Return the candidate with the largest likelihood ratio, if it passes Bonferroni's bar."""
        from scipy.special import chdtri

        squares = np.einsum("ij,ij->j", self.residuals, self.residuals) + 1e-9
        tests = len(squares) * sum(np.sum(1 / pool.tries) for pool, _, _ in self._pools)
        bar, best = chdtri(1, _LEVEL / max(tests, 1)), None
        for pool, left, cross in self._pools:
            new = left > 1e-6 * pool.norms + 1e-9
            share = (cross**2 / squares).max(axis=1) / np.where(new, left, np.inf)
            ratio = -self._freedom * np.log1p(-np.minimum(share, 0.999)) - 2 * np.log(pool.tries)
            if ratio.max() > bar:
                bar, best = ratio.max(), (pool, left, int(ratio.argmax()))
        if best is None:
            return None
        pool, left, k = best
        left[k] = 0
        return pool.terms[k]

    def _add(self, term: Term) -> bool:
        """Adjust for a term, unless it turns out to be nothing new."""
        a, b = self.columns[term.a], self.columns[term.b]
        parts = np.array([np.ones(len(a)), a, b, evaluate(term.form, a, b, term.cut, term.edge)])
        seen = parts.compress(~np.isnan(a + b), axis=1)
        gram = seen @ seen.T
        weights = np.append(-np.linalg.lstsq(gram[:3, :3], gram[:3, 3], rcond=1e-12)[0], 1)
        weights /= np.std(weights @ seen) + 1e-9 * np.std(seen[3]) + 1e-300
        column = weights @ parts
        new = np.where(np.isnan(column), 0.0, column)
        new -= self.basis @ (self.basis.T @ new)
        if new @ new < 1e-3 * len(new):
            return False
        new = new[:, None] / np.linalg.norm(new)
        slopes = new.T @ self.residuals
        for pool, left, cross in self._pools:
            overlap = pool.project(new)
            left -= overlap[:, 0] ** 2
            cross -= overlap @ slopes
        self.basis = np.vstack([self.basis.T, new.T]).T  # by column, so that it grows by one copy
        self.residuals -= new * slopes
        self.columns.append(column)
        self.source.append(self.source[term.a])
        self.chosen.append((term, weights))
        return True


def _centred(column: Floats) -> Floats:
    seen = ~np.isnan(column)
    return np.where(seen, column - column[seen].sum() / max(seen.sum(), 1), 0.0)
