"""The score's term for non-Gaussian noise, from cumulants that Gaussian errors leave alone.

If x causes y linearly, then y's noise u is independent of x, and every cumulant that mixes the
two is zero, although the errors of their scores are correlated.
"""

import math

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, kernel, solve
from mc2vae_plugin.structure.likelihood import ARROW, regress
from mc2vae_plugin.structure.sample import Sample

#: Fourth cumulants of fewer subjects are too erratic to carry an arrow.
_LEAST_SUBJECTS = 200
#: A Jarque-Bera statistic above this (p = 0.0001) is not that of a Gaussian.
_NON_NORMAL = 18.4
#: Five cumulants give a chi-squared under this by chance (p = 0.05).
_CHANCE = 11.0
#: Shapes mislead now and then, so no misfit costs more than this: odds of 3,000 to 1.
_MOST_COST = 16.0
#: An arrow whose reverse costs this much more is compelled: odds of 20 to 1.
_COMPELLING = 6.0


class ShapeTerm:
    """What each arrow pays because its effect's noise depends on its cause.

    Only channels that keep their shape take part, and only if some noise of the `pilot` graph is
    not Gaussian: if the noises of one graph that fits are Gaussian, so is everything else.
    """

    def __init__(self, sample: Sample, pilot: Bools) -> None:
        self._sample, self._known = sample, dict[tuple[int, bytes], tuple[float, Ints]]()
        self._telling = np.append(sample.keeps_shape, False)
        if self._telling.sum() > 1:
            odd = non_normality(sample.noises(pilot), sample.weights)
            odd = odd > _NON_NORMAL * sample.design_effects.max()
            self._telling &= odd[sample.keeps_shape[sample.moments.owner]].any()
        self._effects = np.flatnonzero(self._telling).tolist() * int(self._telling.sum() > 1)

    def __call__(self, graph: Ints, curved: Bools) -> tuple[float, Bools]:
        """Return the graph's cost, and the arrows whose direction the shapes settle."""
        total, settled = 0.0, np.zeros(graph.shape, dtype=bool)
        parents = graph.T == ARROW
        for j in self._effects:
            if not curved[:, j].any():
                cost, causes = self._of_node(j, parents[j])
                total += cost
                settled[causes, j] = True
        return total, settled

    def _of_node(self, j: int, parents: Bools) -> tuple[float, Ints]:
        if (key := (j, parents.tobytes())) not in self._known:
            causes = np.flatnonzero(parents & self._telling)
            given, statistics = parents[self._sample.moments.owner], np.empty((2, len(causes)))
            for k, i in enumerate(causes.tolist()):
                statistics[:, k] = [self._misfit(*pair, given) for pair in ((i, j), (j, i))]
            forward, backward = np.clip(statistics - _CHANCE, 0, _MOST_COST)
            # Where neither direction fits, the shapes say nothing against the link itself.
            cost = float(np.maximum(forward - backward, 0).sum())
            self._known[key] = cost, causes[np.abs(forward - backward) > _COMPELLING]
        return self._known[key]

    def _misfit(self, cause: int, effect: int, given: Bools) -> float:
        sample, owner = self._sample, self._sample.moments.owner
        x, u = np.searchsorted(owner, [cause, effect]).tolist()
        others = (given & (owner != effect)) | (owner == cause)
        others[x] = False
        moments = sample.moments
        return dependence(
            sample.columns, sample.weights, moments.plausible_covariance, moments.error_sd,
            x, u, np.flatnonzero(others),
        ) / float(sample.design_effects[cause, effect])  # fmt: skip


def non_normality(values: Floats, weights: Floats) -> Floats:
    """Return each column's Jarque-Bera statistic, chi-squared on 2 degrees if it is Gaussian."""
    share = weights[:, None] * ~np.isnan(values)
    share /= np.maximum(share.sum(axis=0), 1e-300)
    z = np.nan_to_num(values)
    z -= np.einsum("ij,ij->j", share, z)
    squares = z * z
    variance = np.einsum("ij,ij->j", share, squares) + 1e-300
    squares *= share
    skew = np.einsum("ij,ij->j", squares, z) / variance**1.5
    kurtosis = np.einsum("ij,ij,ij->j", squares, z, z) / variance**2 - 3
    return np.asarray((skew**2 / 6 + kurtosis**2 / 24) / np.einsum("ij,ij->j", share, share))


@kernel
def dependence(
    columns: Floats,
    weights: Floats,
    covariance: Floats,
    error_sd: Floats,
    cause: int,
    effect: int,
    given: Ints,
) -> float:
    """Test the five cumulants that mix a cause x and its effect's noise u; chi-squared on 5.

    `columns` are the scores, (D, n), and both x and u are freed of those `given`. The slope that
    makes u comes from the latents' `covariance`, so it errs with the sample and with `error_sd`.
    """
    on_x, signal = regress(covariance, given, cause)
    on_u = regress(covariance, np.append(given, cause), effect)[0]
    x, u, w = columns[cause].copy(), columns[effect].copy(), weights.copy()
    doubt = (on_u[-1] * error_sd[cause]) ** 2
    for row in range(len(x)):
        u[row] -= on_u[-1] * x[row]
    for k, i in enumerate(given):
        doubt += (on_x[k] * on_u[k] * error_sd[i]) ** 2
        for row in range(len(x)):
            x[row] -= on_x[k] * columns[i, row]
            u[row] -= on_u[k] * columns[i, row]
    total, seen = 0.0, 0
    for row in range(len(x)):
        if math.isnan(x[row] + u[row]):
            x[row] = u[row] = w[row] = 0.0
        total, seen = total + w[row], seen + (w[row] > 0)
    if seen < _LEAST_SUBJECTS:
        return 0.0
    for row in range(len(x)):
        w[row] /= total
    x_sd, u_sd = _standardise(x, w), _standardise(u, w)
    return _studentised(x, u, w, min(signal / x_sd**2, 1), math.sqrt(doubt) / signal * x_sd / u_sd)


@kernel
def _standardise(values: Floats, share: Floats) -> float:
    mean = square = 0.0
    for row in range(len(values)):
        mean, square = mean + share[row] * values[row], square + share[row] * values[row] ** 2
    sd = math.sqrt(max(square - mean**2, 1e-24))
    for row in range(len(values)):
        values[row] = (values[row] - mean) * (1 / sd)
    return sd


@kernel
def _studentised(
    xs: Floats, us: Floats, share: Floats, reliability: float, slope_sd: float
) -> float:
    """Return `k' Cov(k)^-1 k` for the mixed cumulants k, with Cov from their influence."""
    c = k21 = k12 = skew_x = skew_u = kurtosis_x = k31 = k22 = k13 = 0.0
    for row in range(len(xs)):
        x, u, w = xs[row], us[row], share[row]
        xx, xu, uu = x * x, x * u, u * u
        c, k21, k12 = c + w * xu, k21 + w * xx * u, k12 + w * uu * x
        skew_x, skew_u, kurtosis_x = (
            skew_x + w * xx * x,
            skew_u + w * uu * u,
            kurtosis_x + w * xx * xx,
        )
        k31, k22, k13 = k31 + w * xx * xu, k22 + w * xx * uu, k13 + w * uu * xu
    cumulants = np.array([k21, k12, k31 - 3 * c, k22 - 1 - 2 * c**2, k13 - 3 * c])
    by_slope = np.array([skew_x, 0.0, kurtosis_x - 3, 0.0, 0.0])
    third, fourth = by_slope[0] / reliability, by_slope[2] / reliability
    influence = np.empty((5, len(xs)))
    for row in range(len(xs)):
        x, u = xs[row], us[row]
        xx, xu, uu = x * x, x * u, u * u
        influence[0, row] = xx * u - u - 2 * c * x - third * xu
        influence[1, row] = uu * x - x - 2 * c * u
        influence[2, row] = xu * (xx - 3 - fourth) - 3 * c * xx - skew_x * u - 3 * k21 * x
        influence[3, row] = xx * uu - xx - uu - 4 * c * xu - 2 * k21 * u - 2 * k12 * x
        influence[4, row] = xu * (uu - 3) - 3 * c * uu - skew_u * x - 3 * k12 * u
    spread = np.empty((5, 5))
    for a in range(5):
        mean = 0.0
        for row in range(len(xs)):
            mean += share[row] * influence[a, row]
        for row in range(len(xs)):
            influence[a, row] = share[row] * (influence[a, row] - mean)
        for b in range(a + 1):
            entry = by_slope[a] * by_slope[b] * slope_sd**2 + (a == b) * 1e-12
            for row in range(len(xs)):
                entry += influence[a, row] * influence[b, row]
            spread[a, b] = entry
    weighted, statistic = cumulants.copy(), 0.0
    cholesky(spread, 5)
    solve(spread, weighted)
    for a in range(5):
        statistic += weighted[a] * cumulants[a]
    return statistic
