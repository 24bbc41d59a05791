"""Weights and total effects of linear mechanisms, from the evidence's moments."""

from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.regression import LatentRegression
from mc2vae_plugin.structure.estimate import DagEstimate, estimate_dag
from mc2vae_plugin.structure.moments import EvidenceMoments

#: Draws from the weights' sampling distribution; a standard error is then exact to about 2%.
_DRAWS = 1000
_CELLS_AT_ONCE = 4_000_000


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
        given = self.nodes.adjustment(cause, parents)
        if outcome in given:
            return 0.0, 0.0
        predictors = np.append(cause, given)
        implied = self.estimate.covariance[predictors]
        slope = np.linalg.lstsq(implied[:, predictors], implied[:, outcome], rcond=None)[0][0]
        if abs(slope) < 1e-9:  # no causal path is left: the zero is exact
            return 0.0, 0.0
        # The free covariance's variance errs on the wide side, and needs no fit of this member.
        _, variance = self.regression.slopes(np.array([cause]), np.array([outcome]), given)
        step = between[1] - between[0]
        return float(slope * step), float(variance[0, 0] * step**2)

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
