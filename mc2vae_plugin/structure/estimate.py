"""A given DAG's weights and fit, with measurement error allowed for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure import likelihood


@dataclass(frozen=True)
class DagEstimate:
    """The best parameters of one DAG. Matrices are (D, D), over latents at unit variance."""

    moments: EvidenceMoments
    dag: Bools
    point: likelihood.Point

    @cached_property
    def weights(self) -> Floats:
        """A: `[i, j]` is the direct effect of latent i on latent j."""
        return np.asarray(self._standardised(self._local.value[None])[0])

    @cached_property
    def covariance(self) -> Floats:
        """The latents' covariance given the covariates, as the DAG implies it."""
        scale = np.sqrt(self.point.covariance.diagonal() + self.moments.explained)
        return np.asarray(self.point.covariance / scale / scale[:, None])

    @cached_property
    def noise(self) -> Floats:
        """The block-diagonal covariance of the exogenous noise."""
        residual = np.eye(len(self.weights)) - self.weights
        return np.asarray(residual.T @ self.covariance @ residual * self._same_channel)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against the free covariance; about chi-squared."""
        problem = likelihood.Problem.of(self.moments)
        ratio = self.point.precision @ problem.total
        misfit = np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(ratio)
        return float(problem.n * misfit + problem.error_precision @ self.point.shift**2)

    @property
    def degrees_of_freedom(self) -> int:
        """How many parameters the DAG saves on the free covariance."""
        return math.comb(len(self.point.shift), 2) - len(self._local.arrows)

    def draw_weights(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw `weights` from the estimates' sampling distribution, (count, D, D)."""
        lower = np.tril(self._local.curvature)
        # Nearly exact relations leave the curvature singular to working precision.
        scale = lower.diagonal() ** -0.5
        values, axes = np.linalg.eigh(lower * scale * scale[:, None], UPLO="L")
        root = scale[:, None] * axes / np.sqrt(np.maximum(values, 1e-10))
        steps = rng.standard_normal((count, len(root))) @ root.T
        return self._standardised(self._local.value + steps)

    @cached_property
    def _local(self) -> likelihood.Quadratic:
        problem = likelihood.Problem.of(self.moments)
        arrows = likelihood.latent_arrows(self.dag, problem.owner)
        return likelihood.expand(problem, self.point, arrows, np.arange(len(arrows)))

    @property
    def _same_channel(self) -> Bools:
        owner: Ints = self.moments.owner
        return np.asarray(owner[:, None] == owner)

    def _standardised(self, values: Floats) -> Floats:
        """Turn parameter vectors (count, p) into weights between blocks at unit variance."""
        pairs, size = self._local.arrows, len(self.point.shift)
        arrows = np.zeros((len(values), size, size))
        arrows[:, pairs[:, 0], pairs[:, 1]] = values[:, : len(pairs)]
        noise = np.maximum(values[:, len(pairs) : len(pairs) + size], 1e-12)
        paths = np.linalg.inv(np.eye(size) - arrows)
        scale = np.sqrt(np.einsum("ci,cij->cj", noise, paths**2) + self.moments.explained)
        # Arrows inside a block stand for correlated noise, so they are solved out.
        inside = arrows * self._same_channel
        weights = (arrows - inside) @ np.linalg.inv(np.eye(size) - inside)
        return np.asarray(weights * scale[:, :, None] / scale[:, None, :])


def estimate_dag(moments: EvidenceMoments, dag: Bools) -> DagEstimate:
    """Fit a DAG over the channels, (M, M), by maximum likelihood."""
    dag = np.ascontiguousarray(dag, dtype=bool)
    start = moments.plausible_covariance
    problem = likelihood.Problem.of(moments)
    point = likelihood.fit(problem, dag, start, np.zeros(len(start)), math.inf)
    return DagEstimate(moments, dag, point)
