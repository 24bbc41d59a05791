"""Fit the cross-lagged model of `series.py` by maximum likelihood, with known error.

A series is one Gaussian vector, so a gap or a missed visit just leaves entries out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import minimize

from mc2vae_plugin.arrays import Floats, Ints, group_sums
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.panel.patterns import Patterns, Whitened
from mc2vae_plugin.panel.series import Series, square_slopes
from mc2vae_plugin.progress import track

#: The prior spread of an effect on another latent, in standard deviations of change. Without it,
#: huge effects of noisy latents can stand in for whatever else the model lacks.
EFFECT = 0.25
#: The prior spread of the drift, which only keeps a flat fit finite.
_DRIFT = 30.0
#: The steps between fresh preconditioners, and the gain in log-likelihood that ends the fit.
_ITERATIONS, _SETTLED = (6, *[20] * 12), 0.5


class Estimate(NamedTuple):
    """The fitted dynamics."""

    #: `Phi`, and the innovations' covariance: (2, D, D).
    value: Floats
    #: Errors of `value` whose squares sum to its sampling covariance, (P, 2, D, D): if the model
    #: holds exactly, and by the sandwich over independent units.
    nominal: Floats
    robust: Floats
    #: What the visits add to the error's covariance: (D, D).
    noise: Floats
    #: What a subject's earlier visits leave unpredicted, NaN in gaps: (N, T, D).
    innovations: Floats


class CrossLagged:
    """The likelihood of N series `y`, (N, T, D), whose changes have about unit variance.

    The parameters are `Phi`, the Cholesky factors of the covariances, and the drift.
    `level`, (N, T, D), `errors` and `doubt` are as in `Scores`; `drift` is a basis, (N, T, knots).
    """

    def __init__(
        self,
        y: Floats,
        level: Ints,
        errors: Floats,
        doubt: Floats,
        drift: Floats,
        weights: Floats,
        traits: bool,
    ) -> None:
        self.y, self.drift, self.weights, self.size = y, drift, weights, y.shape[2]
        self.series = series = Series(*y.shape[1:], traits)
        self._dynamic, eye, ones = series.count, np.eye(self.size), np.ones((self.size,) * 2)
        flat, total = np.zeros((drift.shape[2], self.size)), np.nanstd(y, axis=(0, 1)).clip(1)
        lasting = np.eye(*series.free[0].shape, k=1) * series.free[0]
        # The white noise stands in for the least error, so that the visits can correct its size.
        self._known = known = np.diag(errors[0].diagonal().clip(0))
        noise = np.sqrt(known)
        #: Normal priors. A factor's entries may be as large as the scores' spread.
        self.centre = series.pack(0 * eye, [0 * lasting, noise, 0 * eye, 0 * eye], flat)
        rows = np.append(total, np.ones(self.size))[:, None] + 0 * lasting
        spreads = [rows, np.sqrt(known + doubt * eye) - noise, total[:, None] * ones, ones]
        self.prior = series.pack(np.where(eye, 1, EFFECT), spreads, flat + _DRIFT) ** -2
        #: The factors' diagonals. At zero a factor has no slope, so the doubt about its variance
        #: would vanish. A prior that rises from zero keeps them off it (Chung et al. 2015).
        self.positive = series.pack(0 * eye, [lasting, eye, eye, eye], flat) > 0
        self._patterns = Patterns(level, errors - known, len(self.prior))

        lasting[: self.size] *= np.sqrt(np.maximum(total**2 - 1, 0.5))[:, None]
        changes = np.nan_to_num(np.diff(y, axis=1)).sum(axis=1)
        lasting[self.size :, 0] = 0.1 * np.linalg.eigh(np.atleast_2d(np.cov(changes.T)))[1][:, -1]
        noise = np.maximum(noise, spreads[1] / 3)
        self._start = series.pack(0.3 * eye, [lasting, noise, eye, eye], flat)

    def fit(self, unit: Ints) -> Estimate:
        """Maximise the posterior. Series of one `unit`, (N,), are not independent."""
        theta = self._start
        for iterations in track(_ITERATIONS, "Fitting the visits"):
            theta, gain = self._descend(theta, iterations)
            if gain < _SETTLED:
                break
        information, scores = self._information(theta)
        bread = np.linalg.inv(information)[: self._dynamic, : self._dynamic]
        totals = group_sums(scores * self.weights[:, None], unit)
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
        return Estimate(value, nominal, robust, noise**2 - self._known, self._innovations(theta))

    def loss(self, theta: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior, up to a constant, and its gradient."""
        away, diagonals = theta - self.centre, np.where(self.positive, theta, 1)
        loss = self.prior @ away**2 / 2 - np.log(np.abs(diagonals)).sum()
        excess = np.zeros((self.y[0].size,) * 2)
        pulled = np.zeros((len(self.y), len(excess)))
        for rows, whiten, z, pulls in self._whitened(theta):
            weights, width = self.weights[rows], z.shape[2]
            counts, diagonal = weights.sum(axis=1), np.einsum("gii->gi", whiten)
            loss += np.einsum("gr,gri,gri", weights, z, z) / 2
            loss -= counts @ np.log(np.where(diagonal > 0, diagonal, 1)).sum(axis=1)
            stacked = (whiten * np.sqrt(counts)[:, None, None]).reshape(-1, width)
            pulled[rows, :width] = weighted = pulls * weights[..., None]
            excess[:width, :width] += np.tensordot(weighted, pulls, ((0, 1), (0, 1)))
            excess[:width, :width] -= stacked.T @ stacked
        of_drift = np.tensordot(self.drift, pulled.reshape(self.y.shape), ((0, 1), (0, 1)))
        gradient = np.append(self.series.gradient(theta, excess), of_drift)
        return float(loss), self.prior * away - self.positive / diagonals - gradient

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
        every = self.series.slopes(theta)
        scores, grams = np.empty((len(self.y), len(every))), [0.0, 0.0]
        for rows, whiten, _, pulls in self._whitened(theta):
            width, back = pulls.shape[2], whiten.swapaxes(1, 2)
            slopes = every[:, :width, :width]
            moved = np.tensordot(pulls, slopes, (2, 2))  # (G, R, P, width)
            traces = np.tensordot(back @ whiten, slopes, ((1, 2), (1, 2)))
            scores[rows] = ((moved @ pulls[..., None])[..., 0] - traces[:, None]) / 2
            means = np.kron(self.drift[rows].swapaxes(2, 3), np.eye(self.size))[..., :width]
            for k, variates in enumerate((moved, means)):
                white = (variates.reshape(len(rows), -1, width) @ back).reshape(variates.shape)
                white *= np.sqrt(self.weights[rows] / (2 - k))[..., None, None]
                white = white.swapaxes(2, 3).reshape(-1, variates.shape[2])
                grams[k] += white.T @ white
        prior = self.prior + self.positive / np.where(self.positive, theta, 1) ** 2
        return block_diag(*grams) + np.diag(prior), scores

    def _innovations(self, theta: Floats) -> Floats:
        found = np.zeros((len(self.y), self.y[0].size))
        for rows, whiten, z, _ in self._whitened(theta):
            step = np.arange(z.shape[2]) // self.size
            colour = np.linalg.pinv(whiten * (step[:, None] == step))
            found[rows, : len(step)] = z @ colour.swapaxes(1, 2)
        return np.where(np.isnan(self.y), np.nan, found.reshape(self.y.shape))

    def _whitened(self, theta: Floats) -> Iterator[Whitened]:
        centred = self.y - np.tensordot(self.drift, self.series.unpack(theta)[2], 1)
        return self._patterns.whiten(self.series.covariance(theta), centred)
