"""The score's term for non-Gaussian noise, from cumulants that Gaussian errors leave alone.

If x causes y linearly, then y's noise u is independent of x, and every cumulant that mixes the
two is zero, although the errors of their scores are correlated.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.structure.cumulants import dependence, non_normality
from mc2vae_plugin.structure.parameters import ARROW
from mc2vae_plugin.structure.sample import Sample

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
