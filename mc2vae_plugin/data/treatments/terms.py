"""Further working columns of the covariates: curves, thresholds and products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.treatments.steps import Step

SQUARE, CUBE, LOG, STEP, CAP, PRODUCT = range(6)
#: A power levels off this many standard deviations out, so that no subject dominates it.
_REACH = 4.0


class Term(NamedTuple):
    """A function of the working columns a and b, which may be terms. Only a product uses b."""

    form: int
    a: int
    b: int
    cut: float = 0.0
    #: Where a logarithm has its pole. It is flat below its `cut`.
    edge: float = 0.0

    @property
    def search(self) -> tuple[int, int, int]:
        """What the term shares with those that differ only in their cut."""
        return self.form, self.a, self.b

    def evaluate(self, a: Floats, b: Floats) -> Floats:
        """Return the term, given its columns' values."""
        if self.form in (SQUARE, CUBE):
            a = np.clip(a, -_REACH, _REACH)
            return a * a if self.form == SQUARE else a * a * a
        if self.form == LOG:
            return np.log(np.maximum(a, self.cut) - self.edge)
        if self.form == STEP:
            return np.asarray(a > self.cut, dtype=float)
        return np.minimum(a, self.cut) if self.form == CAP else a * b

    def fit(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Return the term's weights, as in `Terms`, and the working column that they give."""
        parts = np.array([np.ones(len(a)), a, b, self.evaluate(a, b)])
        seen = parts.compress(~np.isnan(a + b), axis=1)
        gram = seen @ seen.T
        weights = np.append(-np.linalg.lstsq(gram[:3, :3], gram[:3, 3], rcond=1e-12)[0], 1)
        weights /= np.std(weights @ seen) + 1e-9 * np.std(seen[3]) + 1e-300
        return weights, weights @ parts


@dataclass(frozen=True)
class Terms(Step):
    """Appends, for each term, the standardised part of it that its operands do not explain.

    So a covariate's own column keeps its meaning: its effect is the average slope.
    """

    #: (k, 5): the fields of each `Term`.
    table: Floats
    #: (k, 4): the weights of 1, a, b and the term.
    weights: Floats

    def forward(self, x: Floats) -> Floats:
        columns = list(x.T)
        for term, weights in zip(self._terms(), self.weights, strict=True):
            a, b = columns[term.a], columns[term.b]
            columns.append(weights[0] + weights[1:] @ [a, b, term.evaluate(a, b)])
        return np.column_stack(columns)

    def labels(self, own: Sequence[str], centre: Floats, spread: Floats) -> list[str]:
        """Name all columns, given the names, means and deviations of the user's own."""
        names = list(own)
        for form, i, j, *points in self._terms():
            a = names[i]
            if form == PRODUCT:
                names.append(f"{a} * {names[j]}")
                continue
            cut, edge = centre[i] + spread[i] * np.array(points)
            shift = " + 1" if edge < -0.5 else ""
            forms = f"{a}^2", f"{a}^3", f"log({a}{shift})", f"{a}>{cut:g}", f"min({a}, {cut:g})"
            names.append(forms[form])
        return names

    def _terms(self) -> list[Term]:
        return [Term(int(form), int(a), int(b), *points) for form, a, b, *points in self.table]
