"""Further working columns of the covariates: curves, thresholds and products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints

SQUARE, CUBE, LOG, STEP, CAP, PRODUCT = range(6)
#: A power levels off this many standard deviations out, so that no subject dominates it.
_REACH = 4.0


def evaluate(form: int, a: Floats, b: Floats, cut: Floats | float, edge: float = 0.0) -> Floats:
    """Return a term of the standardised columns a and b. A logarithm is flat below its `cut`."""
    if form in (SQUARE, CUBE):
        return np.clip(a, -_REACH, _REACH) ** (2 if form == SQUARE else 3)
    if form == LOG:
        return np.log(np.maximum(a, cut) - edge)
    if form == STEP:
        return np.asarray(a > cut, dtype=float)
    return np.minimum(a, cut) if form == CAP else a * b


@dataclass(frozen=True)
class Terms:
    """Appends, for each term, the standardised part of it that its operands do not explain.

    So a covariate's own column keeps its meaning: its effect is the average slope.
    """

    forms: Ints
    #: (2, k): the working columns a and b, which may be earlier terms. Only a product uses b.
    operands: Ints
    #: (2, k): the cut and the edge, as `evaluate` takes them.
    points: Floats
    #: (4, k): the weights of 1, a, b and the term.
    weights: Floats

    def forward(self, z: Floats) -> Floats:
        """Return the working columns with the terms after them."""
        columns = list(z.T)
        for form, (i, j), points, weights in zip(
            self.forms, self.operands.T, self.points.T, self.weights.T, strict=True
        ):
            a, b = columns[i], columns[j]
            columns.append(weights[0] + weights[1:] @ [a, b, evaluate(form, a, b, *points)])
        return np.column_stack(columns)

    def labels(self, own: Sequence[str], centre: Floats, spread: Floats) -> list[str]:
        """Name the terms, given the names, means and deviations of the user's own columns."""
        names = list(own)
        for form, (i, j), points in zip(self.forms, self.operands.T, self.points.T, strict=True):
            a = names[i]
            if form == PRODUCT:
                names.append(f"{a} * {names[j]}")
                continue
            cut, edge = centre[i] + spread[i] * points
            shift = " + 1" if edge < -0.5 else ""
            forms = f"{a}^2", f"{a}^3", f"log({a}{shift})", f"{a}>{cut:g}", f"min({a}, {cut:g})"
            names.append(forms[form])
        return names[len(own) :]
