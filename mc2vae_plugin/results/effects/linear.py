"""Weights of linear mechanisms, from the evidence's moments."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.effects.rows import Inflation
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.regression import LatentRegression
from mc2vae_plugin.structure.estimate import GraphEstimate


class LinearWeights:
    """Estimates come with their sampling variance, in latent standard deviations.

    `known` are the weights of the method's own model, (D, D), if it has one.
    """

    def __init__(
        self,
        nodes: Nodes,
        moments: EvidenceMoments,
        known: Floats | None = None,
        inflation: Inflation | None = None,
    ) -> None:
        ones = np.ones(moments.covariance.shape)
        self.inflation = inflation or Inflation(1.0, ones, ones, ones[:1])
        self.nodes, self._known = nodes, known
        self.moments = replace(moments, n=moments.n / self.inflation.typical)
        self.regression = LatentRegression(self.moments)

    @cached_property
    def estimate(self) -> GraphEstimate:
        """The maximum-likelihood fit of the graph's member."""
        return GraphEstimate(self.moments, self.nodes.require_member())

    def coefficients(self, cause: int, effect: int) -> tuple[Floats, Floats]:
        """Return the block of weights on the edge between two nodes, and its variances."""
        nodes = self.nodes
        rows, columns = nodes.latents_of(cause), nodes.latents_of(effect)
        if nodes.member is None:  # no joint model exists, so each node is regressed alone
            others = nodes.marks[:, effect] & ~nodes.marks[effect]
            others[cause] = False
            return self.regression.slopes(rows, columns, nodes.latents_of(others))
        found = np.array([[self.estimate.direct(i, j) for j in columns] for i in rows])
        block = nodes.block(cause, effect)
        return found[..., 0] if self._known is None else self._known[block], found[..., 1]

    def confounding(self, first: int, second: int) -> tuple[Floats, Floats]:
        """Return the correlations that hidden causes give two nodes, and their variances."""
        if self.nodes.member is None:
            return self.coefficients(first, second)
        rows, columns = self.nodes.latents_of(first), self.nodes.latents_of(second)
        found = np.array([[self.estimate.confounding(i, j) for j in columns] for i in rows])
        return found[..., 0], found[..., 1]

    def covariate_variances(self, model: MultiChannelVAE) -> Floats:
        """Return the variances of the covariates' direct effects, (q, D).

        The effect on latent j is `b_j - B_P a`, for total effects B and j's weights a on its
        parents P. So it errs as a regression of j's noise does, and with a.
        """
        regression, nodes, layer = self.regression, self.nodes, model.layer
        identity, weights = np.eye(len(nodes.owner)), layer.weights.detach().numpy()
        totals = layer.covariate_effects.detach().numpy() @ np.linalg.inv(identity - weights)
        noise = ((identity - weights) * (regression.observed @ (identity - weights))).sum(axis=0)
        leverage = covariate_leverage(model)
        leverage = np.tile(leverage[:, None], len(noise))
        for j in range(len(noise)):
            parents = np.flatnonzero(weights[:, j])
            square = np.ix_(parents, parents)
            pull = np.linalg.solve(regression.covariance[square], totals[:, parents].T)
            leverage[:, j] += (pull * (regression.observed[square] @ pull)).sum(axis=0)
        return np.asarray(leverage * noise / regression.n * self.inflation.covariates)


def covariate_leverage(model: MultiChannelVAE) -> Floats:
    """Return one over the variance that the other covariates leave of each, (q,)."""
    return np.linalg.pinv(model.covariate_covariance.numpy(), hermitian=True).diagonal()
