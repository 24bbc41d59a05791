"""A given graph's weights and fit, with measurement error allowed for."""

import math
from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure import likelihood
from mc2vae_plugin.structure.parameters import (
    ARROW,
    HIDDEN,
    NOISE,
    SHIFT,
    WEIGHT,
    Problem,
    free_parameters,
    starting_values,
)


class GraphEstimate:
    """The best parameters of one graph. Matrices are (D, D), over latents at unit variance.

    Variances come from the delta method, and allow for the scaling to unit variance.
    """

    def __init__(self, moments: EvidenceMoments, member: Member) -> None:
        self.moments, self.member, graph = moments, member, as_matrix(member)
        self._problem = problem = Problem.of(moments)
        self._free = free = free_parameters(problem, graph)
        start = starting_values(problem, graph, free, with_hidden_cause(moments, member.siblings))
        self.point, _, self._curvature = likelihood.fit(problem, free, start)
        self._sd = np.sqrt(self.point.covariance.diagonal()[:-1] + moments.explained)

    @cached_property
    def weights(self) -> Floats:
        """A: `[i, j]` is the direct effect of latent i on latent j."""
        return np.asarray(self.point.theta[WEIGHT, :-1, :-1] * self._sd[:, None] / self._sd)

    @cached_property
    def covariance(self) -> Floats:
        """The latents' covariance given the covariates, as the graph implies it."""
        return np.asarray(self.point.covariance[:-1, :-1] / self._sd / self._sd[:, None])

    @cached_property
    def noise(self) -> Floats:
        """The covariance of what the latents' measured causes leave, hidden causes included."""
        loadings = self.point.theta[WEIGHT, -1, :-1]
        noise = self.point.theta[NOISE, :-1, :-1] + np.outer(loadings, loadings)
        return np.asarray(noise / self._sd / self._sd[:, None])

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against the free covariance; about chi-squared."""
        problem, shift = self._problem, self.point.theta[SHIFT].diagonal()[:-1]
        ratio = self.point.precision @ problem.total
        misfit = np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(ratio)
        return float(problem.n * misfit + problem.error_precision @ shift**2)

    @property
    def degrees_of_freedom(self) -> int:
        """How many parameters the graph saves on the free covariance."""
        spent = int(np.count_nonzero(self._free[:, 0] != SHIFT))
        return max(math.comb(len(self._sd) + 1, 2) - spent, 0)

    def direct(self, i: int, j: int) -> tuple[float, float]:
        """Return the weight of the arrow from latent i to latent j, and its variance."""
        value, by = self.weights[i, j], self._log_sd_slopes
        slopes = self._is(WEIGHT, i, j) * self._sd[i] / self._sd[j] + value * (by[i] - by[j])
        return float(value), float(self._variances(slopes))

    def confounding(self, i: int, j: int) -> tuple[float, float]:
        """Return the correlation that hidden causes give two latents, and its variance."""
        value, by, loadings = self.noise[i, j], self._log_sd_slopes, self.point.theta[WEIGHT, -1]
        slopes = loadings[j] * self._is(WEIGHT, len(by), i) + loadings[i] * self._is(
            WEIGHT, len(by), j
        )
        slopes += self._is(NOISE, i, j) + self._is(NOISE, j, i)
        slopes = slopes / self._sd[i] / self._sd[j] - value * (by[i] + by[j])
        return float(value), float(self._variances(slopes))

    def totals(self, cause: int) -> tuple[Floats, Floats]:
        """Return a latent's total effect on every latent, and the variances: (D,) each."""
        (plane, tails, heads), paths, by = self._free.T, self.point.paths, self._log_sd_slopes
        ratio = self._sd[cause] / self._sd
        values = paths[cause, :-1] * ratio
        through = paths[heads, :-1].T * (paths[cause, tails] * (plane == WEIGHT))  # dT = T dA T
        return values, self._variances(
            through * ratio[:, None] + values[:, None] * (by[cause] - by)
        )

    def _is(self, plane: int, i: int, j: int) -> Floats:
        return np.asarray((self._free == (plane, i, j)).all(axis=1), dtype=float)

    @cached_property
    def _log_sd_slopes(self) -> Floats:
        """How each parameter moves each latent's log standard deviation, (D, p)."""
        (plane, i, j), paths = self._free.T, self.point.paths[:, :-1]
        other = np.where((plane == WEIGHT)[:, None], self.point.covariance[i, :-1], paths[i])
        half = np.where(i == j, 0.5, 1.0) * (plane != SHIFT)
        return np.asarray((paths[j] * other).T * half / self._sd[:, None] ** 2)

    @cached_property
    def _root(self) -> Floats:
        """`R` with `R R'` the parameters' sampling covariance."""
        # Nearly exact relations leave the curvature singular to working precision.
        scale = self._curvature.diagonal() ** -0.5
        values, axes = np.linalg.eigh(self._curvature * scale * scale[:, None], UPLO="L")
        return np.asarray(scale[:, None] * axes / np.sqrt(np.maximum(values, 1e-10)))

    def _variances(self, slopes: Floats) -> Floats:
        return np.asarray(((slopes @ self._root) ** 2).sum(axis=-1))


def as_matrix(member: Member) -> Ints:
    """Return a member as the likelihood takes it, with the hidden cause of many as last node."""
    graph = np.zeros((len(member.dag) + 1,) * 2, dtype=np.int8)
    graph[:-1, :-1] = ARROW * member.dag + HIDDEN * member.confounded
    graph[-1, :-1] = ARROW * member.siblings
    return graph


def with_hidden_cause(moments: EvidenceMoments, siblings: Bools) -> Floats:
    """Return the latents' covariance, followed by a first guess at the siblings' hidden cause.

    The guess is a noisy copy of their first principal component.
    """
    covariance, own = moments.plausible_covariance, np.flatnonzero(siblings[moments.owner])
    joint = np.eye(len(covariance) + 1)
    joint[:-1, :-1] = covariance
    if len(own):
        spectrum, axes = np.linalg.eigh(covariance[np.ix_(own, own)])
        joint[-1, :-1] = joint[:-1, -1] = (
            0.8 * covariance[:, own] @ axes[:, -1] / spectrum[-1] ** 0.5
        )
    return joint
