"""Find columns that are copies, or exact linear combinations, of others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.statistics import ColumnStats
from mc2vae_plugin.data.treatments.steps import Step

#: A residual below this share of the variance is rounding error, as from float32 or a text file.
_TOLERANCE = 1e-9
#: A score that was rounded to a decimal or two leaves up to this much.
_ROUNDED = 3e-3
#: Such scores are sought up to this width.
_ROUNDED_WIDTH = 200
#: No columns x columns matrix is formed beyond this width.
MAX_WIDTH = 2000


@dataclass(frozen=True)
class Relation:
    """z[:, target] = z[:, sources] @ weights + offset, on standardised columns."""

    target: int
    sources: Ints
    weights: Floats
    offset: float = 0.0


@dataclass(frozen=True)
class Rebuild(Step):
    """On the way back, recomputes dropped columns from the rest, in the user's units."""

    #: (2, k): the target and the source of each term, in an order in which they can be applied.
    terms: Ints
    weights: Floats
    #: The constant that each term adds.
    offsets: Floats

    @classmethod
    def fit(cls, relations: Sequence[Relation], stats: ColumnStats) -> "Rebuild":
        """Convert relations, listed as they were found, to the columns' own units."""
        centre, spread, terms, weights, offsets = stats.centre, stats.spread, [], [], []
        for r in reversed(relations):
            slopes = r.weights * spread[r.target] / spread[r.sources]
            constant = centre[r.target] + r.offset * spread[r.target] - slopes @ centre[r.sources]
            terms += [(r.target, source) for source in r.sources]
            weights += slopes.tolist()
            offsets += [constant] + [0.0] * (len(slopes) - 1)
        return cls(np.array(terms).T, np.array(weights), np.array(offsets))

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        y[:, self.terms[0]] = 0
        for k, (target, source) in enumerate(self.terms.T):
            y[:, target] += self.weights[k] * y[:, source] + self.offsets[k]
        return y


def alike(fingerprints: Floats) -> list[Ints]:
    """Return the groups of columns whose (2, p) fingerprints agree."""
    tolerance = 4 * np.sqrt(_TOLERANCE)
    first = fingerprints[0].argsort()
    ascending = fingerprints[0, first]
    near = ascending[1:] - ascending[:-1] < tolerance
    if not near.any():
        return []
    # Runs that agree in the first fingerprint, each sorted by the second.
    run = np.append(0, np.cumsum(~near))
    order = np.argsort(run * (fingerprints[1].max() + 1) + fingerprints[1, first])
    columns = first[order]
    same = (np.diff(run[order]) == 0) & (np.diff(fingerprints[1, columns]) < tolerance)
    edges = np.flatnonzero(np.diff(np.r_[False, same, False])).reshape(-1, 2)
    return [np.sort(columns[start : stop + 1]) for start, stop in edges]


def copy_sign(a: Floats, b: Floats) -> float:
    """Return 1 or -1 if standardised `a` is `b` or its negative, else 0."""
    sign = 1.0 if a @ b > 0 else -1.0
    return sign if np.sum((a - sign * b) ** 2) < _TOLERANCE * (a @ a) else 0.0


def find_copies(stats: ColumnStats, usable: Bools) -> list[Relation]:
    """Relate each usable column that repeats an earlier one, in any units, to that one."""
    relations, columns = [], usable.nonzero()[0]
    for group in alike(stats.fingerprints[:, columns]):
        originals: list[int] = []
        for j in columns[group].tolist():
            for source in originals:
                if sign := copy_sign(stats.z[:, j], stats.z[:, source]):
                    relations.append(Relation(j, np.array([source]), np.array([sign])))
                    break
            else:
                originals.append(j)
    return relations


def find_combinations(
    z: Floats, gaps: Bools | None, usable: Bools, rounded: bool = False
) -> list[Relation]:
    """Relate enough usable columns to the others that the rest are linearly independent.

    The column with the largest weight goes: a total, not one of its items, whatever their order.
    With `rounded`, a few relations may hold only nearly, as for a mean score with two decimals.
    """
    columns = usable.nonzero()[0]
    if not 1 < len(columns) <= min(MAX_WIDTH, len(z) - 10):
        return []
    complete = z if usable.all() else z[:, columns]
    if gaps is not None:
        # A subject who lacks the whole channel is no obstacle; gaps all over the place are.
        complete = complete[~gaps[:, columns].any(axis=1)]
        if len(complete) < len(columns) + 10:
            return []
        complete = complete - complete.mean(axis=0)
    gram = complete.T @ complete / len(complete)
    rounded &= len(columns) <= _ROUNDED_WIDTH
    try:
        np.linalg.cholesky(gram - (_ROUNDED if rounded else _TOLERANCE) * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(gram)
        slack = _slack(values) if rounded else _TOLERANCE
        null = vectors[:, values <= slack]
        lacking = np.zeros(len(columns)) if gaps is None else gaps[:, columns].mean(axis=0)
        found = _eliminate(null, lacking, max(1e-4, 0.2 * np.sqrt(slack))) if null.size else []
        checked = (_confirm(z, gaps, columns[j], columns[used], slack) for j, used in found)
        return [relation for relation in checked if relation]
    return []


def _slack(values: Floats) -> float:
    """Return the largest of a few tiny eigenvalues that lie far below all the others.

    Precise columns make most eigenvalues tiny, and are all worth keeping.
    """
    few = values[: len(values) // 3]
    apart = few[(few < _ROUNDED) & (50 * few < values[1 : len(few) + 1])]
    return float(apart.max(initial=_TOLERANCE))


def _eliminate(null: Floats, lacking: Floats, least: float) -> list[tuple[int, Ints]]:
    """Choose a column to drop for each null vector. Return each with those that it depends on."""
    # Pivoting takes the largest weight left. Of equal columns, that with more gaps or the later.
    preference = 1 + 1e-3 * lacking + 1e-9 * np.arange(len(null))
    targets = qr(null.T * preference, mode="r", pivoting=True)[1][: null.shape[1]].tolist()
    solved = null @ np.linalg.inv(null[targets])
    solved[targets] = 0
    return [(t, np.flatnonzero(np.abs(solved[:, k]) > least)) for k, t in enumerate(targets)]


def _confirm(
    z: Floats, gaps: Bools | None, target: int, sources: Ints, slack: float
) -> Relation | None:
    """Fit a relation on every subject who has its columns, and keep it if it still holds."""
    if not len(sources):
        return None
    involved = np.append(sources, target)
    cells = z[:, involved] if gaps is None else z[:, involved][~gaps[:, involved].any(axis=1)]
    design = np.column_stack([cells[:, :-1], np.ones(len(cells))])
    solution = np.linalg.lstsq(design, cells[:, -1])[0]
    if np.mean((design @ solution - cells[:, -1]) ** 2) > min(100 * slack, 3 * _ROUNDED):
        return None
    return Relation(int(target), sources, solution[:-1], float(solution[-1]))
