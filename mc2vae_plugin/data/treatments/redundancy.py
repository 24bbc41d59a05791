"""Find columns that are copies, or exact linear combinations, of others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dpotrf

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
class Rebuild(Step):
    """On the way back, recomputes dropped columns from the rest, in the user's units."""

    #: (2, k): the target and the source of each term, in an order in which they can be applied.
    terms: Ints
    weights: Floats
    #: The constant that each term adds.
    offsets: Floats

    @classmethod
    def fit(cls, relations: dict[int, Ints], stats: ColumnStats) -> "Rebuild":
        """Fit the result of `find_relations`."""
        centre, spread, terms, weights, offsets = stats.centre, stats.spread, [], [], []
        for target, sources in reversed(relations.items()):
            solution = spread[target] * _regress(stats, target, sources)[0]
            slopes = solution[:-1] / spread[sources]
            terms += [(target, source) for source in sources]
            weights += slopes.tolist()
            offsets += [centre[target] + solution[-1] - slopes @ centre[sources]]
            offsets += [0.0] * (len(slopes) - 1)
        return cls(np.array(terms).T, np.array(weights), np.array(offsets))

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        y[:, self.terms[0]] = 0
        for k, (target, source) in enumerate(self.terms.T):
            y[:, target] += self.weights[k] * y[:, source] + self.offsets[k]
        return y


def find_relations(stats: ColumnStats, usable: Bools, rounded: bool = False) -> dict[int, Ints]:
    """Return the usable columns that follow from others, each with those others.

    Copies in any units go first. Then the column with the largest weight goes: a total, not one of
    its items. With `rounded`, a few relations may hold only nearly, as for a rounded mean score.
    """
    found, columns, z = {}, usable.nonzero()[0], stats.z
    for group in alike(stats.fingerprints[:, columns]):
        originals: list[int] = []
        for j in columns[group].tolist():
            least = (1 - _TOLERANCE / 2) * stats.count[j] ** 0.5
            same = (k for k in originals if abs(z[:, j] @ z[:, k]) > least * stats.count[k] ** 0.5)
            if (source := next(same, None)) is None:
                originals.append(j)
            else:
                found[j] = np.array([source])
    rest = np.setdiff1d(columns, list(found)) if found else columns
    return found | dict(_combinations(stats, rest, rounded))


def alike(fingerprints: Floats) -> list[Ints]:
    """Return the groups of columns whose (2, p) fingerprints agree."""
    columns, group = np.arange(fingerprints.shape[1]), np.zeros(fingerprints.shape[1], int)
    for values in fingerprints:  # each splits the groups wherever its sorted values leave a gap
        keys = values[columns] + group * (values.max(initial=0) + 1)
        keys = keys[order := keys.argsort()]
        if not (near := keys[1:] - keys[:-1] < 4 * np.sqrt(_TOLERANCE)).any():
            return []
        kept = np.append(near, False) | np.append(False, near)
        columns, group = columns[order][kept], np.append(0, np.cumsum(~near))[kept]
    return [np.sort(x) for x in np.split(columns, np.flatnonzero(np.diff(group)) + 1)]


def _combinations(stats: ColumnStats, columns: Ints, rounded: bool) -> Iterator[tuple[int, Ints]]:
    gaps, p = stats.gaps, len(columns)
    # A subject who lacks the whole channel is no obstacle; gaps all over the place are.
    rows = slice(None) if gaps is None else ~gaps[:, columns].any(axis=1)
    if not 1 < p <= MAX_WIDTH or len(z := stats.z[rows]) < p + 10:
        return
    z = z if p == z.shape[1] else z[:, columns]
    gram = z.T @ z / len(z) - (0 if gaps is None else np.outer(mean := z.mean(axis=0), mean))
    rounded &= p <= _ROUNDED_WIDTH
    if not dpotrf(gram - (_ROUNDED if rounded else _TOLERANCE) * np.eye(p))[1]:
        return  # Cholesky's factor exists, so no eigenvalue is that small
    values, vectors = np.linalg.eigh(gram)
    # Rounding leaves a few tiny eigenvalues far below the rest. Precise columns make most tiny.
    few = values[: rounded * p // 3]
    slack = few[(few < _ROUNDED) & (50 * few < values[1 : len(few) + 1])].max(initial=_TOLERANCE)
    if not (null := vectors[:, values <= slack]).size:
        return
    # Pivoting takes the largest weight left. Of equal columns, that with more gaps or the later.
    preference = 1 - 1e-3 * stats.count[columns] / len(stats.z) + 1e-9 * np.arange(p)
    targets = qr(null.T * preference, mode="r", pivoting=True)[1][: null.shape[1]]
    solved = null @ np.linalg.inv(null[targets])
    solved[targets] = 0
    for target, weights in zip(columns[targets].tolist(), solved.T, strict=True):
        sources = columns[np.abs(weights) > max(1e-4, 0.2 * np.sqrt(slack))]
        if len(sources) and _regress(stats, target, sources)[1] <= min(100 * slack, 3 * _ROUNDED):
            yield target, sources


def _regress(stats: ColumnStats, target: int, sources: Ints) -> tuple[Floats, float]:
    """Return the standardised weights of the sources and of 1, and the variance that they leave."""
    involved = np.append(sources, target)
    z = stats.z[:, involved][~np.isnan(stats.x[:, involved]).any(axis=1)]
    design = np.column_stack([z[:, :-1], np.ones(len(z))])
    solution = np.linalg.lstsq(design, z[:, -1])[0]
    return solution, float(np.mean((design @ solution - z[:, -1]) ** 2))
