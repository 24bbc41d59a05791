"""The score's term for experiments: a mechanism stays as it is unless a condition targets it.

The likelihood pools the conditions, each about its own mean. This term adds what that leaves out.
A mechanism may have other weights and noise in a condition, and a condition's shifts d of the
latents come from shifts `e = d (I - A)` of their noises. Both are unlikely away from the targets.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from mc2vae_plugin.arrays import Bools, Floats, Ints, group_sums
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.structure.parameters import ARROW, HIDDEN
from mc2vae_plugin.structure.prior import SIZE
from mc2vae_plugin.structure.sample import Experiment, Sample
from mc2vae_plugin.structure.spline_features import SplineFeatures

#: Real treatments and batches also shift what they do not target. The share of such shifts is
#: either of these. Their size is Cauchy, on the scale of a middling edge.
_OFF_TARGET = np.array([0.01, 0.5])
#: No mechanism passes a shift on more exactly than to this share of it. At zero, the light
#: tunnel's experiments lose an arrow.
_INEXACT = 0.05
#: What a change of weights or noise pays for being off target: odds of 50 to 1.
_UNEXPECTED = 8.0


class _Mechanism(NamedTuple):
    #: The deviance saved by letting it differ in some conditions, less their price.
    gain: float
    #: The log density of its noise's shifts, for each share of `_OFF_TARGET`.
    density: Floats


class InvarianceTerm:
    """Tells the direction of the edges at the targets of an `experiment`.

    Regressions take in the bends of curved arrows. Otherwise a slope that differs between
    conditions would be counted twice: here, and as the curve that it makes in the pooled rows.
    """

    def __init__(
        self, sample: Sample, experiment: Experiment, features: SplineFeatures | None
    ) -> None:
        self._owner, self._targets = sample.moments.owner, experiment.targets
        condition, bends = (
            experiment.condition,
            features.bends if features else sample.values[:, :0],
        )
        self._source = features.source if features else self._owner[:0]
        self._error = np.pad(sample.moments.error, (0, len(self._source)))
        means = group_sums(bends, condition) / np.bincount(condition)[:, None]
        values = np.hstack([sample.completed, bends - means[condition]])
        shifts = np.hstack([experiment.shifts, means])
        self._known: dict[tuple[int, bytes], _Mechanism] = {}
        on = experiment.targets.astype(float)
        #: The pairs that some condition treats differently: (M, M).
        self.settled: Bools = on.T @ (1 - on) + (1 - on).T @ on > 0
        totals = np.bincount(condition, sample.weights).clip(1e-9)
        grams = []
        for k, total in enumerate(totals):
            rows = values[condition == k]
            grams.append((rows.T * sample.weights[condition == k]) @ rows / total)
        self._grams = np.array(grams)  # (K, F, F)
        # A condition may be given to whole groups, so the largest design effect counts.
        worth = totals.sum() / (sample.weights @ sample.weights) / sample.design_effects.max()
        self._counts = counts = totals * worth
        controls = on.sum(axis=1) == on.sum(axis=1).min()
        #: The features' covariance in the conditions with the fewest targets: (F, F).
        self.control_covariance = self._covariance(counts * controls)
        self._shifts = shifts - np.average(shifts, 0, counts * controls)
        sampling = (
            np.einsum("kii->ki", self._grams) * (1 / counts + 1 / counts[controls].sum())[:, None]
        )
        self._doubt = (
            sampling
            + (_INEXACT * np.abs(self._shifts[:, : len(self._owner)]).max(axis=1, keepdims=True))
            ** 2
        )

    def __call__(self, graph: Ints, curved: Bools) -> float:
        """Return the graph's cost."""
        parts, arrows = [], graph[:-1, :-1] == ARROW
        for j, causes in enumerate(
            np.stack([arrows, curved[:-1, :-1], _spouses(graph)]).transpose(2, 0, 1)
        ):
            if (key := (j, causes.tobytes())) not in self._known:
                self._known[key] = self._mechanism(j, *causes)
            parts.append(self._known[key])
        density = logsumexp(np.sum([part.density for part in parts], axis=0))
        return -2 * float(density) - sum(part.gain for part in parts)

    def _mechanism(self, effect: int, parents: Bools, bent: Bools, spouses: Bools) -> _Mechanism:
        owner, counts, spared = self._owner, self._counts, ~self._targets[:, effect]
        x = np.flatnonzero(np.append(parents[owner], bent[self._source]))
        y = np.flatnonzero(owner == effect)
        if not counts[spared].sum() > 1:
            return _Mechanism(0.0, np.zeros(len(_OFF_TARGET)))
        true = self._covariance(counts * spared)
        weights = np.linalg.solve(true[np.ix_(x, x)], true[np.ix_(x, y)])
        shifts = (self._shifts[:, y] - self._shifts[:, x] @ weights)[spared].ravel()
        doubt = self._doubt[np.ix_(spared, y)].ravel()
        nil = np.exp(-(shifts**2) / doubt / 2) / np.sqrt(2 * np.pi * doubt)
        off = SIZE / np.pi / (SIZE**2 + shifts**2)
        mixed = np.outer(1 - _OFF_TARGET, nil) + np.outer(_OFF_TARGET, off)
        x = np.union1d(x, np.flatnonzero(spouses[owner]))
        return _Mechanism(self._gain(x, y, spared), np.log(mixed).sum(axis=1))

    def _covariance(self, counts: Floats) -> Floats:
        """Return the features' covariance, less its error, over conditions of these sizes."""
        floor = 1e-7 + self._error.max() / self._counts.sum() ** 0.5
        return positive_definite(np.average(self._grams, 0, counts) - self._error, floor)

    def _gain(self, x: Ints, y: Ints, spared: Bools) -> float:
        """Give the conditions a regression of their own, the most unusual first, while it pays."""
        used = np.append(x, y)
        n, grams = self._counts, self._grams[:, used][:, :, used]
        sums = grams * n[:, None, None]

        def loss(sums: Floats, n: Floats) -> Floats:
            grams = sums / n.clip(1e-9)[:, None, None] + 1e-9 * np.eye(len(used))
            given = np.linalg.slogdet(grams[:, : len(x), : len(x)])[1]
            return np.asarray(n * (np.linalg.slogdet(grams)[1] - given))

        prices = len(y) * (len(x) + 1) * np.log(n.clip(1)) + _UNEXPECTED * spared
        alone = np.where(n > 2 * len(used), loss(sums, n) + prices, np.inf)
        order = np.argsort(alone + loss(sums.sum(axis=0) - sums, n.sum() - n))
        rest = loss(*(np.cumsum(part[order[::-1]], axis=0)[::-1] for part in (sums, n)))
        return float(rest[0] - (rest + np.append(0, np.cumsum(alone[order[:-1]]))).min())


def _spouses(graph: Ints) -> Bools:
    """Return `[i, j]`: i shares a hidden cause with j, and comes first in a causal order.

    It then joins j's regression, as an arrow would. Otherwise a hidden cause would gain from a
    correlation that only the pooling of conditions makes.
    """
    shared = (graph == HIDDEN) | np.outer(graph[-1], graph[-1]).astype(bool)
    rank = np.argsort(np.argsort(descendants(graph == ARROW).sum(axis=0), kind="stable"))
    return np.asarray(shared & (rank[:, None] < rank))[:-1, :-1]
