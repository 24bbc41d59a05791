"""The random-intercept cross-lagged model (Hamaker, Kuiper and Grasman 2015).

A subject's D latents at step t are `drift_t + trait + t pace + w_t`, where
`w_t = w_(t-1) Phi + e_t`. The trait, the first state `w_0` and the innovations `e_t` each have a
free covariance. The subject's own pace is one factor, such as how fast a disease advances, which
may go with the trait.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats


class Series:
    """The covariance of T steps, from `count` parameters: `Phi`, and Cholesky factors.

    Every latent also has white noise. Without `traits` there is neither a trait nor a pace.
    """

    def __init__(self, steps: int, size: int, traits: bool) -> None:
        self.steps, self.size = steps, size
        lower = np.tri(size, dtype=bool)
        lasting = np.hstack([np.ones((2 * size, 1)), np.vstack([lower, 0 * lower])]) > 0
        #: The free entries of the factors: of trait and pace, noise, first state and innovations.
        self.free = [lasting & traits, np.eye(size, dtype=bool), lower, lower]
        self.count = size**2 + sum(int(free.sum()) for free in self.free)

    def covariance(self, theta: Floats) -> Floats:
        """Return a whole series' covariance without error, (TD, TD)."""
        _, parts = self._parts(theta)
        return np.asarray(sum(parts) + 1e-6 * np.eye(self.steps * self.size))

    def slopes(self, theta: Floats) -> Floats:
        """Return the derivatives of `covariance`, (P, TD, TD)."""
        routes, parts = self._parts(theta)
        states = (parts[2] + parts[3]).reshape(self.steps, self.size, -1)
        of_lags = np.tensordot(states[:-1], routes[3], (0, 0)).swapaxes(1, 2)
        of_lags = of_lags.reshape(-1, *parts[0].shape)
        slopes = [of_lags + of_lags.swapaxes(1, 2)]
        for root, free, paths in zip(self.unpack(theta)[1], self.free, routes, strict=True):
            square = square_slopes(root, free)
            slopes.append(np.asarray(sum(path.T @ square @ path for path in paths)))
        return np.concatenate(slopes)

    def gradient(self, theta: Floats, weights: Floats) -> Floats:
        """Return the derivatives of `sum(weights * covariance) / 2`, without forming `slopes`."""
        routes, parts = self._parts(theta)
        states = ((parts[2] + parts[3]) @ weights).reshape(self.steps, self.size, -1)
        found = [np.tensordot(states[:-1], routes[3], ((0, 2), (0, 2))).ravel()]
        for root, free, paths in zip(self.unpack(theta)[1], self.free, routes, strict=True):
            found.append((np.tensordot(paths @ weights, paths, ((0, 2), (0, 2))) @ root)[free])
        return np.concatenate(found)

    def _parts(self, theta: Floats) -> tuple[list[Floats], list[Floats]]:
        """Return how each factor's draws enter a series, (draws, rows, TD), and what they add."""
        lags, roots, _ = self.unpack(theta)
        steps, size, eye = self.steps, self.size, np.eye(self.steps * self.size)
        # The states are `e @ carry`, with the first state in the place of an innovation.
        carry = np.linalg.inv(eye - np.kron(np.eye(steps, k=1), lags)).reshape(steps, size, -1)
        lasting = np.kron([np.ones(steps), np.arange(steps)], np.eye(size))
        routes: list[Any] = [lasting[None], eye.reshape(carry.shape), carry[:1], carry[1:]]
        loadings = (
            (r.T @ paths).reshape(-1, len(eye)) for r, paths in zip(roots, routes, strict=True)
        )
        return routes, [x.T @ x for x in loadings]

    def pack(self, lags: Floats, roots: Sequence[Floats], drift: Floats) -> Floats:
        """Undo `unpack`."""
        entries = (root[free] for root, free in zip(roots, self.free, strict=True))
        return np.concatenate([lags.ravel(), *entries, drift.ravel()])

    def unpack(self, theta: Floats) -> tuple[Floats, list[Floats], Floats]:
        """Return `Phi`, the four factors, and what is left, which is the drift: (knots, D)."""
        ends = np.cumsum([self.size**2, *(free.sum() for free in self.free)])
        lags, *entries, drift = np.split(theta, ends)
        roots: list[Floats] = [np.zeros(free.shape) for free in self.free]
        for root, free, values in zip(roots, self.free, entries, strict=True):
            root[free] = values
        return lags.reshape(self.size, -1), roots, drift.reshape(-1, self.size)


def square_slopes(root: Floats, free: Bools) -> Floats:
    """Return the derivatives of `root root'` by its free entries."""
    rows, columns = np.nonzero(free)
    half = np.eye(len(root))[rows, :, None] * root.T[columns, None]
    return np.asarray(half + half.swapaxes(1, 2))
