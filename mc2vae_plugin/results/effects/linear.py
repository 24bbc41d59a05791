"""Weights and total effects of linear mechanisms, from the evidence's moments."""

from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.regression import LatentRegression
from mc2vae_plugin.structure.estimate import DagEstimate, estimate_dag

#: Draws from the weights' sampling distribution; a standard error is then exact to about 2%.
_DRAWS = 1000
_CELLS_AT_ONCE = 4_000_000
#: A smaller slope is rounding: no causal path is left, and the zero is exact.
_NO_PATH = 1e-9


class LinearEffects:
    """Estimates come with their sampling variance, in latent standard deviations."""

    def __init__(self, nodes: Nodes, moments: EvidenceMoments) -> None:
        self.nodes = nodes
        self.moments = moments
        self.regression = LatentRegression(moments)

    @cached_property
    def estimate(self) -> DagEstimate:
        """The maximum-likelihood fit of one member of the class."""
        return estimate_dag(self.moments, self.nodes.require_dag())

    def runs(self, cause: int, effect: int) -> bool:
        """Tell whether the fitted member of the class has an arrow from one node to the other."""
        return self.nodes.dag is not None and bool(self.nodes.dag[cause, effect])

    def coefficients(self, cause: int, effect: int) -> tuple[Floats, Floats]:
        """Return the block of weights on the edge between two nodes, and its variances."""
        rows, columns = self.nodes.latents_of(cause), self.nodes.latents_of(effect)
        if self.nodes.dag is None:  # no joint model exists, so each node is regressed alone
            others = self.nodes.marks[:, effect] & ~self.nodes.marks[effect]
            others[cause] = False
            return self.regression.slopes(rows, columns, self.nodes.latents_of(others))
        block = self.nodes.block(cause, effect)
        return self.estimate.weights[block], self._weight_variances[block]

    def total(self, cause: int, outcome: int, between: tuple[float, float]) -> tuple[float, float]:
        """Return the effect of one latent on another, where the whole class agrees on it."""
        paths, (tails, heads) = self._paths, self._free.nonzero()
        # The delta method: with T = (I - A)^-1, dT = T dA T.
        errors = self._errors @ (paths[cause, tails] * paths[heads, outcome])
        step = between[1] - between[0]
        return float(paths[cause, outcome] * step), float(errors.var() * step**2)

    def total_given(
        self, cause: int, outcome: int, between: tuple[float, float], parents: Bools
    ) -> tuple[float, float]:
        """Return the effect in the members of the class where the cause has these parents."""
        outcomes, step = np.array([outcome]), between[1] - between[0]
        if slope := self.slopes_given(cause, outcomes, parents).item():
            return slope * step, self.variances_given(cause, outcomes, parents).item() * step**2
        return 0.0, 0.0

    def slopes_given(self, cause: int, outcomes: Ints, parents: Bools) -> Floats:
        """Return the cause's effect on each outcome, where it has these parents."""
        predictors = np.append(cause, self.nodes.adjustment(cause, parents))
        implied = self.estimate.covariance[predictors]
        slopes = np.linalg.lstsq(implied[:, predictors], implied[:, outcomes], rcond=None)[0][0]
        return np.where(np.abs(slopes) < _NO_PATH, 0.0, slopes)

    def variances_given(self, cause: int, outcomes: Ints, parents: Bools) -> Floats:
        """Return the variances of `slopes_given`.

        They are the free covariance's, which err on the wide side and need no fit of this member.
        """
        given = self.nodes.adjustment(cause, parents)
        return np.asarray(self.regression.slopes(np.array([cause]), outcomes, given)[1][0].clip(0))

    @cached_property
    def _free(self) -> Bools:
        return self.nodes.spread(self.nodes.require_dag())

    @cached_property
    def _paths(self) -> Floats:
        return np.linalg.inv(np.eye(len(self._free)) - self.estimate.weights)

    @cached_property
    def _errors(self) -> Floats:
        """Draws of the free weights, (draws, E)."""
        rng = np.random.default_rng(0)
        count = int(np.clip(_CELLS_AT_ONCE // self._free.size, 1, _DRAWS))
        rounds = range(0, _DRAWS, count)
        return np.vstack([self.estimate.draw_weights(count, rng)[:, self._free] for _ in rounds])

    @cached_property
    def _weight_variances(self) -> Floats:
        variances = np.zeros(self._free.shape)
        variances[self._free] = self._errors.var(axis=0)
        return variances
