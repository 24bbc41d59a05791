"""The score's term for curved mechanisms: `s_j = sum_i f_ij(s_i) + e_j` (Eq. 1).

Each effect is regressed on its parents and on the bends of those that repay their price. With B
the bends' slopes and g their values, `t - T' B' g` follows the linear model, so the likelihood
takes its second moments in place of those of the scores t.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.structure.parameters import ARROW
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.spline_features import SplineFeatures

#: Unevenness over gain is 0.01 to 0.03 in the `curved` family, and 1.5 in the light tunnel, whose
#: sensors multiply their causes.
_MOST_UNEVEN = 0.2


class Bends(NamedTuple):
    """The curves of one graph over N nodes."""

    curved: Bools  # (N, N)
    #: The variance that each arrow's bends explain, over its effect's noise: (N, N).
    sizes: Floats
    cost: float = 0.0
    #: The weights that make the straightened scores from the features, (F, D), and their
    #: covariance. Both are None if no arrow bends.
    mix: Floats | None = None
    total: Floats | None = None
    #: Each latent's regression on the features, (F, D).
    slopes: Floats | None = None


class _Equation(NamedTuple):
    bent: Ints
    sizes: Floats
    #: -2 log likelihood, as if the parents were measured exactly, and the bends' price less
    #: what the noise's shape adds to that.
    loss: float
    price: float
    slopes: Floats  # (F, the effect's latents)


class CurveTerm:
    """Only the arrows that `may_bend`, (M, M), are tried as curves.

    A regression against a straight arrow looks curved if the noise is not Gaussian. So where the
    noise is `additive`, its shape counts too: the true graph has the least entropy of noise.
    """

    def __init__(self, sample: Sample, may_bend: Bools, additive: bool = True) -> None:
        self.may_bend, self._moments = may_bend, sample.moments
        nodes = len(may_bend) + 1
        self._shaped = sample.keeps_shape & additive
        self._straight = Bends(np.zeros((nodes, nodes), dtype=bool), np.zeros((nodes, nodes)))
        self._known: dict[tuple[int, bytes], _Equation] = {}
        self.features = SplineFeatures(sample, may_bend.sum(axis=1) > 0) if may_bend.any() else None
        if self.features:
            bends = np.bincount(self.features.source, minlength=nodes - 1)
            #: Each bend is a parameter, and the choice to bend is another: (M, M).
            self.prices = math.log(sample.moments.n) * (1 + np.outer(bends, sample.moments.sizes))
            self.prices[~may_bend | (bends == 0)[:, None]] = math.inf

    def __call__(self, graph: Ints) -> Bends:
        """Return the graph's curves."""
        if self.features is None:
            return self._straight
        parents = graph[:-1, :-1].T == ARROW
        equations = [self.equation(j, row) for j, row in enumerate(parents)]
        cost = sum(equation.price for equation in equations)
        if not any(len(equation.bent) for equation in equations):
            return self._straight._replace(cost=cost)
        sizes = np.zeros(graph.shape)
        for j, equation in enumerate(equations):
            sizes[equation.bent, j] = equation.sizes
        slopes = np.hstack([equation.slopes for equation in equations])
        size = slopes.shape[1]
        identity = np.eye(size)
        mix = np.vstack([identity, -slopes[size:] @ np.linalg.inv(identity - slopes[:size])])
        total = mix.T @ self.features.gram @ mix + self._moments.error
        return Bends(sizes > 0, sizes, cost, mix, total, slopes)

    def is_additive(self, dag: Bools) -> bool:
        """Tell whether a DAG's curves leave noise whose spread hardly depends on the parents.

        If it does, the mechanisms multiply, or are being read backwards, and their likelihood
        under additive noise says nothing about the graph.
        """
        gain = unevenness = 0.0
        for j, parents in enumerate(dag.T):
            if self.features and len((equation := self.equation(j, parents)).bent):
                gain += np.log1p(equation.sizes).sum()
                unevenness += self.features.unevenness(equation.slopes, j, parents)
        return unevenness <= _MOST_UNEVEN * gain

    def equation(self, effect: int, parents: Bools) -> _Equation:
        """Return a channel's regression on these parents, with the bends that repay their price."""
        key = effect, parents.tobytes()
        if key not in self._known:
            bent: Ints = np.flatnonzero(parents & (self.prices[:, effect] < math.inf))
            best = self._regress(effect, parents, bent)
            while len(bent):
                trials = [self._regress(effect, parents, bent[bent != i]) for i in bent]
                simpler = min(trials, key=lambda trial: trial.loss + trial.price)
                if simpler.loss + simpler.price > best.loss + best.price:
                    gains = np.array([trial.loss for trial in trials]) - best.loss
                    best = best._replace(sizes=np.expm1(gains / self._moments.n))
                    break
                best, bent = simpler, simpler.bent
            if self.features and self._shaped[effect]:
                gain = 2 * self._moments.n * self.features.negentropy(best.slopes, effect, parents)
                best = best._replace(price=best.price - gain)
            self._known[key] = best
        return self._known[key]

    def _regress(self, effect: int, parents: Bools, bent: Ints) -> _Equation:
        assert self.features is not None
        moments, gram = self._moments, self.features.gram
        bends = (self.features.source[:, None] == bent).any(axis=1)
        used, own = (
            np.flatnonzero(np.append(parents[moments.owner], bends)),
            moments.owner == effect,
        )
        cross = gram[used, : len(own)][:, own]
        slopes = np.zeros((len(gram), own.sum()))
        slopes[used] = np.linalg.solve(gram[used][:, used], cross)
        # Errors blur what the scores can show of the mechanism.
        noise = (gram[: len(own), : len(own)] + moments.error)[own][:, own] - cross.T @ slopes[used]
        loss = moments.n * np.linalg.slogdet(noise)[1]
        return _Equation(bent, np.zeros(len(bent)), loss, self.prices[bent, effect].sum(), slopes)
