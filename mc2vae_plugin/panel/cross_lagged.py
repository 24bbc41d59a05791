"""Fit the cross-lagged model of `series.py` to scores with measurement error.

A series is one Gaussian vector, so a gap or a missed visit just leaves entries out.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import minimize

from mc2vae_plugin.arrays import Floats, Ints, group_sums
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.panel.patterns import Patterns, Whitened
from mc2vae_plugin.panel.prior import Prior
from mc2vae_plugin.panel.scores import Scores
from mc2vae_plugin.panel.series import Series, square_slopes
from mc2vae_plugin.progress import track

#: The steps between fresh preconditioners, and the gain in log-likelihood that ends the fit.
_ITERATIONS, _SETTLED = (6, *[20] * 12), 0.5
#: The slope, in log-likelihood a standard error, at which a fit has converged.
_FLAT = 0.03
#: A preconditioner is as good from this many series a parameter as from all.
_PILOT = 10


class Estimate(NamedTuple):
    """The fitted dynamics."""

    #: `Phi`, and the innovations' covariance: (2, D, D).
    value: Floats
    #: Errors of `value` whose squares sum to its sampling covariance, (P, 2, D, D): if the model
    #: holds exactly, and by the sandwich over independent units.
    nominal: Floats
    robust: Floats
    #: The covariance of the first state: (D, D).
    first: Floats
    #: What the visits add to the error's covariance: (D, D).
    noise: Floats
    #: What a subject's earlier visits leave unpredicted, NaN in gaps: (N, T, D).
    innovations: Floats


class CrossLagged:
    """The posterior of N series `y`, (N, T, D), whose changes have about unit variance.

    The parameters are `Phi`, the Cholesky factors of the covariances, and the drift.
    `scores` are laid out like `y`, and `drift` is a basis, (N, T, knots).
    """

    def __init__(self, scores: Scores, drift: Floats, weights: Floats, traits: bool) -> None:
        self.y, self.drift, self.weights = scores.values, drift, weights
        self.size = len(scores.scale)
        self.series = Series(drift.shape[1], self.size, traits)
        # The white noise stands in for the least error, so that the visits can correct its size.
        error = scores.errors[0].diagonal().clip(0)
        self.prior = Prior.of(self.series, self.y, error, scores.doubt, drift.shape[2])
        self._known = np.diag(error)
        self._patterns = Patterns(scores.level, scores.errors - self._known, self.series.count)
        self._pilot = self
        if (k := len(weights) // (_PILOT * self.series.count)) > 1:
            few = scores._replace(values=scores.values[::k], level=scores.level[::k])
            self._pilot = CrossLagged(few, drift[::k], k * weights[::k], traits)

    def fit(self, unit: Ints) -> Estimate:
        """Maximise the posterior. Series of one `unit`, (N,), are not independent."""
        theta, count = self.prior.start, self.series.count
        for iterations in track(_ITERATIONS, "Fitting the visits"):
            theta, gain = self._descend(theta, iterations)
            if gain < _SETTLED:
                break
        information, scores = self._information(theta)
        bread = np.linalg.inv(information)[:count, :count]
        totals = group_sums(scores * self.weights[:, None], unit)
        units = len(np.unique(unit))
        sandwich = bread @ (totals.T @ totals) @ bread * units / max(units - 1, 1)
        lags, (_, noise, first, root), _ = self.series.unpack(theta)
        slopes, fresh = np.zeros((count, 2, self.size, self.size)), self.series.free[-1]
        slopes[: self.size**2, 0] = np.eye(self.size**2).reshape(-1, self.size, self.size)
        slopes[-fresh.sum() :, 1] = square_slopes(root, fresh)
        nominal, robust = (
            np.tensordot(np.linalg.cholesky(positive_definite(x, 1e-12)).T, slopes, 1)
            for x in (bread, sandwich)
        )
        value = np.array([lags, root @ root.T])
        noise = noise**2 - self._known
        return Estimate(value, nominal, robust, first @ first.T, noise, self._innovations(theta))

    def loss(self, theta: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior, up to a constant, and its gradient."""
        loss, of_prior, _ = self.prior.loss(theta)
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
        return float(loss), of_prior - gradient

    def _descend(self, start: Floats, iterations: int) -> tuple[Floats, float]:
        """Run L-BFGS in coordinates in which the information at `start` is the identity.

        Return where it ends, and the log-likelihood that it gained; none if it has converged.
        """
        root = np.linalg.cholesky(self._pilot._information(start)[0] + np.eye(len(start)))
        axes = solve_triangular(root, np.eye(len(start)), lower=True)

        first = self.loss(start)[0]

        def objective(z: Floats) -> tuple[float, Floats]:
            with suppress(np.linalg.LinAlgError):
                loss, gradient = self.loss(start + z @ axes)
                if loss <= first + 1:
                    return loss, axes @ gradient
            # A trial step can make the dynamics explode. After a huge loss the line search would
            # shrink its step to nothing, and stop there.
            return first + 1, np.zeros_like(z)

        options = {"maxiter": iterations, "gtol": _FLAT, "ftol": 0, "maxcor": 30}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        gain = 0.0 if np.abs(found.jac).max() <= _FLAT else first - found.fun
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
        return block_diag(*grams) + np.diag(self.prior.loss(theta)[2]), scores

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
