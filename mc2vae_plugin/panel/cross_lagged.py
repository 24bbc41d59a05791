"""Fit the cross-lagged model of `series.py` by maximum likelihood, with known error.

A series is one Gaussian vector, so a gap or a missed visit just leaves entries out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import minimize
from scipy.sparse import csr_array

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.panel.series import Series, square_slopes
from mc2vae_plugin.progress import track

#: The prior spread of an effect on another latent, in standard deviations of change. Without it,
#: huge effects of noisy latents can stand in for whatever else the model lacks.
EFFECT = 0.25
#: The precision of the prior on the covariances and the drift, which only keeps a flat fit finite.
_PRECISION = 1e-3
#: A latent with less error than this was taken as exact, and its noise is learnt from the visits.
_EXACT = 1e-3
#: The steps between fresh preconditioners, and the gain in log-likelihood that ends the fit.
_ITERATIONS, _SETTLED = (6, *[20] * 12), 0.5
_CELLS_AT_ONCE = 4_000_000


class Estimate(NamedTuple):
    """The fitted dynamics."""

    #: `Phi`, and the innovations' covariance: (2, D, D).
    value: Floats
    #: Errors of `value` whose squares sum to its sampling covariance, (P, 2, D, D): if the model
    #: holds exactly, and by the sandwich over independent units.
    nominal: Floats
    robust: Floats
    #: The covariance of the noise that was learnt: (D, D).
    noise: Floats
    #: What a subject's earlier visits leave unpredicted, NaN in gaps: (N, T, D).
    innovations: Floats


class _Chunk(NamedTuple):
    rows: Ints
    #: The inverse Cholesky factor of each pattern of gaps, (G, TD, TD), and each row's pattern.
    whiten: Floats
    pattern: Ints
    #: `z = whiten (y - mean)` and `whiten' z`: (rows, TD).
    z: Floats
    pulls: Floats


class CrossLagged:
    """The likelihood of N series `y`, (N, T, D), whose changes have about unit variance.

    The parameters are `Phi`, the Cholesky factors of the covariances, and the drift.
    `level`, (N, T, D), and `errors` are as in `Scores`; `drift` is a basis, (N, T, knots).
    """

    def __init__(
        self, y: Floats, level: Ints, errors: Floats, drift: Floats, weights: Floats
    ) -> None:
        self.steps, self.size = y.shape[1:]
        self.y, self.drift, self.errors, self.weights = y, drift, errors, weights
        self._same_step = np.kron(np.eye(self.steps), np.ones((self.size, self.size)))
        self.series = Series(self.steps, errors[0].diagonal() < _EXACT)
        self._dynamic = self.series.count
        self.prior = np.full(self._dynamic + drift.shape[2] * self.size, _PRECISION)
        self.prior[: self.size**2] = np.where(np.eye(self.size), 1, EFFECT**-2).ravel()
        level = level.reshape(len(y), -1)
        cells = level.size * max(level.shape[1], len(self.prior))
        parts = np.array_split(np.lexsort(level.T), min(1 + cells // _CELLS_AT_ONCE, len(y)))
        self._parts = [(r, *np.unique(level[r], axis=0, return_inverse=True)) for r in parts]

    def fit(self, unit: Ints) -> Estimate:
        """Maximise the likelihood. Series of one `unit`, (N,), are not independent."""
        eye, variance = np.eye(self.size), np.nanvar(self.y, axis=(0, 1))
        lasting = np.zeros(self.series.free[0].shape)
        lasting[: self.size, -self.size :] = np.diag(np.sqrt(np.maximum(variance - 1, 0.5)))
        changes = np.nan_to_num(np.diff(self.y, axis=1)).sum(axis=1)
        lasting[self.size :, 0] = 0.1 * np.linalg.eigh(np.atleast_2d(np.cov(changes.T)))[1][:, -1]
        roots = [
            root[free]
            for root, free in zip((lasting, eye / 3, eye, eye), self.series.free, strict=True)
        ]
        theta: Floats = np.zeros(len(self.prior))
        theta[: self._dynamic] = np.hstack([0.3 * eye.ravel(), *roots])
        for iterations in track(_ITERATIONS, "Fitting the visits"):
            theta, gain = self._descend(theta, iterations)
            if gain < _SETTLED:
                break
        information, scores = self._information(theta)
        bread = np.linalg.inv(information)[: self._dynamic, : self._dynamic]
        totals = csr_array((self.weights, (unit, np.arange(len(unit))))) @ scores
        units = len(np.unique(unit))
        sandwich = bread @ (totals.T @ totals) @ bread * units / max(units - 1, 1)
        lags, (_, noise, _, root), _ = self.series.unpack(theta)
        slopes, fresh = np.zeros((self._dynamic, 2, self.size, self.size)), self.series.free[-1]
        slopes[: self.size**2, 0] = np.eye(self.size**2).reshape(-1, self.size, self.size)
        slopes[-fresh.sum() :, 1] = square_slopes(root, fresh)
        nominal, robust = (
            np.tensordot(np.linalg.cholesky(positive_definite(x, 1e-12)).T, slopes, 1)
            for x in (bread, sandwich)
        )
        value = np.array([lags, root @ root.T])
        return Estimate(value, nominal, robust, noise**2, self._innovations(theta))

    def loss(self, theta: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior, up to a constant, and its gradient."""
        covariance, slopes = self.series.covariance(theta)
        loss, excess = self.prior @ theta**2 / 2, np.zeros_like(covariance)
        of_drift = np.zeros((self.drift.shape[2], self.size))
        for rows, whiten, pattern, z, pulls in self._chunks(theta, covariance):
            weights = self.weights[rows]
            counts, diagonal = np.bincount(pattern, weights), np.einsum("gii->gi", whiten)
            loss += weights @ (z**2).sum(axis=1) / 2
            loss -= counts @ np.log(np.where(diagonal > 0, diagonal, 1)).sum(axis=1)
            stacked = (whiten * np.sqrt(counts)[:, None, None]).reshape(-1, len(covariance))
            weighted = pulls * weights[:, None]
            excess += weighted.T @ pulls - stacked.T @ stacked
            basis = self.drift[rows].reshape(-1, len(of_drift))
            of_drift += basis.T @ weighted.reshape(-1, self.size)
        gradient = np.append(np.tensordot(slopes, excess) / 2, of_drift)
        return float(loss), self.prior * theta - gradient

    def _descend(self, start: Floats, iterations: int) -> tuple[Floats, float]:
        """Run L-BFGS in coordinates in which the information at `start` is the identity.

        Return where it ends, and the log-likelihood that it gained; none if it has converged.
        """
        root = np.linalg.cholesky(self._information(start)[0] + np.eye(len(start)))
        axes = solve_triangular(root, np.eye(len(start)), lower=True)

        def objective(z: Floats) -> tuple[float, Floats]:
            try:
                loss, gradient = self.loss(start + z @ axes)
            except np.linalg.LinAlgError:  # a trial step made the dynamics explode
                return 1e30, np.zeros_like(z)
            return loss, axes @ gradient

        options = {"maxiter": iterations, "gtol": 0.03, "ftol": 0, "maxcor": 30}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        gain = 0.0 if found.success else objective(0 * start)[0] - found.fun
        return np.asarray(start + found.x @ axes), gain

    def _information(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the average information (Gilmour et al. 1995), and each series' score."""
        covariance, slopes = self.series.covariance(theta)
        scores, grams = np.empty((len(self.y), len(slopes))), [0.0, 0.0]
        for rows, whiten, pattern, _, pulls in self._chunks(theta, covariance):
            moved = np.tensordot(pulls, slopes, (1, 2))  # (rows, P, TD)
            traces = np.tensordot(whiten.swapaxes(1, 2) @ whiten, slopes, ((1, 2), (1, 2)))
            scores[rows] = ((moved @ pulls[:, :, None])[..., 0] - traces[pattern]) / 2
            own = whiten[pattern] * np.sqrt(self.weights[rows])[:, None, None]
            means = np.kron(self.drift[rows], np.eye(self.size))
            for k, variates in enumerate((moved.swapaxes(1, 2) / np.sqrt(2), means)):
                white = (own @ variates).reshape(-1, variates.shape[2])
                grams[k] += white.T @ white
        return block_diag(*grams) + np.diag(self.prior), scores

    def _innovations(self, theta: Floats) -> Floats:
        found = np.empty(self.y.shape)
        for rows, whiten, pattern, z, _ in self._chunks(theta, self.series.covariance(theta)[0]):
            colour = np.linalg.pinv(whiten * self._same_step)
            found[rows] = (colour[pattern] @ z[:, :, None]).reshape(-1, self.steps, self.size)
        return np.where(np.isnan(self.y), np.nan, found)

    def _chunks(self, theta: Floats, covariance: Floats) -> Iterator[_Chunk]:
        drift, eye = self.series.unpack(theta)[2], np.eye(len(covariance))
        errors = np.tile(self.errors, (1, self.steps, self.steps)) * self._same_step
        for rows, level, pattern in self._parts:
            both = (level >= 0)[:, :, None] & (level >= 0)[:, None]
            total = np.where(both, covariance + errors[level, np.arange(len(eye))], eye)
            whiten = np.linalg.inv(np.linalg.cholesky(total)) * both
            centred = np.nan_to_num(self.y[rows] - self.drift[rows] @ drift)
            own = whiten[pattern.ravel()]
            z = own @ centred.reshape(len(rows), -1, 1)
            yield _Chunk(rows, whiten, pattern.ravel(), z[..., 0], (z.swapaxes(1, 2) @ own)[:, 0])
