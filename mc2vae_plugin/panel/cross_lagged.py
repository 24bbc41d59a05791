"""The random-intercept cross-lagged model (Hamaker, Kuiper and Grasman 2015), with known error.

A subject's D scores at step t are `drift_t + trait + w_t + error`, where `w_t = w_(t-1) Phi + e_t`.
The trait, the first state `w_0` and the innovations `e_t` each have a free covariance. A series of
T steps is one Gaussian vector, so a gap or a missed visit just leaves entries out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import minimize
from scipy.sparse import csr_array

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.measurement.moments import positive_definite

#: Precisions of weak normal priors, on `Phi` and on the rest, which only keep a flat fit finite.
_LAG_PRECISION, _PRECISION = 1.0, 1e-3
_CELLS_AT_ONCE = 4_000_000


class Estimate(NamedTuple):
    """The fitted dynamics."""

    #: `Phi`, and the innovations' covariance: (2, D, D).
    value: Floats
    #: Errors of `value` whose squares sum to its sampling covariance, (P, 2, D, D): if the model
    #: holds exactly, and by the sandwich over independent units.
    nominal: Floats
    robust: Floats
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

    The parameters are `Phi`, the Cholesky factors of the three covariances, and the drift.
    """

    def __init__(self, y: Floats, drift: Floats, error: Floats, weights: Floats) -> None:
        self.steps, self.size = y.shape[1:]
        self.y, self.drift, self.error, self.weights = y, drift, error, weights
        self._lower = np.tril_indices(self.size)
        self._dynamic = self.size**2 + 3 * len(self._lower[0])
        self._prior = np.full(self._dynamic + drift.shape[2] * self.size, _PRECISION)
        self._prior[: self.size**2] = _LAG_PRECISION
        seen = ~np.isnan(y).reshape(len(y), -1)
        width = seen.shape[1] * max(seen.shape[1], len(self._prior))
        parts = np.array_split(
            np.lexsort(seen.T), min(1 + len(y) * width // _CELLS_AT_ONCE, len(y))
        )
        self._parts = [(r, *np.unique(seen[r], axis=0, return_inverse=True)) for r in parts]

    def fit(self, unit: Ints) -> Estimate:
        """Maximise the likelihood. Series of one `unit`, (N,), are not independent."""
        eye, variance = np.eye(self.size), np.nanvar(self.y, axis=(0, 1))
        roots = [np.diag(np.sqrt(np.maximum(variance - 1, 0.5))), eye, eye]
        theta: Floats = np.zeros(len(self._prior))
        theta[: self._dynamic] = np.hstack([0.3 * eye.ravel(), *(r[self._lower] for r in roots)])
        for iterations in (6, 500):  # the second preconditioner is taken near the optimum
            theta = self._descend(theta, iterations)
        information, scores = self._information(theta)
        bread = np.linalg.inv(information)[: self._dynamic, : self._dynamic]
        totals = csr_array((self.weights, (unit, np.arange(len(unit))))) @ scores
        units = len(np.unique(unit))
        sandwich = bread @ (totals.T @ totals) @ bread * units / max(units - 1, 1)
        lags, (*_, root), _ = self._unpack(theta)
        slopes, count = np.zeros((self._dynamic, 2, self.size, self.size)), len(self._lower[0])
        slopes[: self.size**2, 0] = np.eye(self.size**2).reshape(-1, self.size, self.size)
        slopes[-count:, 1] = self._square_slopes(root)
        nominal, robust = (
            np.tensordot(np.linalg.cholesky(positive_definite(x, 1e-12)).T, slopes, 1)
            for x in (bread, sandwich)
        )
        return Estimate(np.array([lags, root @ root.T]), nominal, robust, self._innovations(theta))

    def loss(self, theta: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior, up to a constant, and its gradient."""
        covariance, slopes = self._covariance(theta)
        loss, excess = self._prior @ theta**2 / 2, np.zeros_like(covariance)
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
        return float(loss), self._prior * theta - gradient

    def _descend(self, start: Floats, iterations: int) -> Floats:
        """Run L-BFGS in coordinates in which the information at `start` is the identity."""
        root = np.linalg.cholesky(self._information(start)[0] + np.eye(len(start)))
        axes = solve_triangular(root, np.eye(len(start)), lower=True)

        def objective(z: Floats) -> tuple[float, Floats]:
            try:
                loss, gradient = self.loss(start + z @ axes)
            except np.linalg.LinAlgError:  # a trial step made the dynamics explode
                return 1e30, np.zeros_like(z)
            return loss, axes @ gradient

        options = {"maxiter": iterations, "gtol": 0.01, "ftol": 0, "maxcor": 30}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return np.asarray(start + found.x @ axes)

    def _information(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the average information (Gilmour et al. 1995), and each series' score."""
        covariance, slopes = self._covariance(theta)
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
        return block_diag(*grams) + np.diag(self._prior), scores

    def _innovations(self, theta: Floats) -> Floats:
        found = np.empty(self.y.shape)
        own_step = np.kron(np.eye(self.steps), np.ones((self.size, self.size)))
        for rows, whiten, pattern, z, _ in self._chunks(theta, self._covariance(theta)[0]):
            colour = np.linalg.pinv(whiten * own_step)
            found[rows] = (colour[pattern] @ z[:, :, None]).reshape(-1, self.steps, self.size)
        return np.where(np.isnan(self.y), np.nan, found)

    def _chunks(self, theta: Floats, covariance: Floats) -> Iterator[_Chunk]:
        drift, eye = self._unpack(theta)[2], np.eye(len(covariance))
        for rows, seen, pattern in self._parts:
            both = seen[:, :, None] & seen[:, None]
            whiten = np.linalg.inv(np.linalg.cholesky(np.where(both, covariance, eye))) * both
            centred = np.nan_to_num(self.y[rows] - self.drift[rows] @ drift)
            own = whiten[pattern.ravel()]
            z = own @ centred.reshape(len(rows), -1, 1)
            yield _Chunk(rows, whiten, pattern.ravel(), z[..., 0], (z.swapaxes(1, 2) @ own)[:, 0])

    def _covariance(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return a whole series' covariance, (TD, TD), and its derivatives, (P, TD, TD)."""
        lags, (trait, start, fresh), _ = self._unpack(theta)
        steps, size, width = self.steps, self.size, self.steps * self.size
        # The states are `e @ carry`, with the first state in the place of an innovation.
        carry = np.linalg.inv(np.eye(width) - np.kron(np.eye(steps, k=1), lags))
        states = carry.T @ block_diag(start @ start.T, *[fresh @ fresh.T] * (steps - 1)) @ carry
        reach, lasting = carry.reshape(steps, size, width), np.tile(np.eye(size), steps)
        of_lags = np.tensordot(states.reshape(steps, size, width)[:-1], reach[1:], (0, 0))
        of_lags = of_lags.swapaxes(1, 2).reshape(-1, width, width)
        slopes = [of_lags + of_lags.swapaxes(1, 2)]
        for root, paths in ((trait, [lasting]), (start, reach[:1]), (fresh, reach[1:])):
            square = self._square_slopes(root)
            slopes.append(np.asarray(sum(path.T @ square @ path for path in paths)))
        errors = np.kron(np.eye(steps), self.error) + 1e-6 * np.eye(width)
        return states + lasting.T @ trait @ trait.T @ lasting + errors, np.concatenate(slopes)

    def _square_slopes(self, root: Floats) -> Floats:
        """Return the derivatives of `root root'` by the entries of its lower triangle."""
        half = np.eye(self.size)[self._lower[0], :, None] * root.T[self._lower[1], None]
        return np.asarray(half + half.swapaxes(1, 2))

    def _unpack(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        lags, entries, drift = np.split(theta, [self.size**2, self._dynamic])
        roots = np.zeros((3, self.size, self.size))
        roots[:, *self._lower] = entries.reshape(3, -1)
        return lags.reshape(self.size, -1), roots, drift.reshape(-1, self.size)
