"""The random-intercept cross-lagged model (Hamaker, Kuiper and Grasman 2015).

A subject's D latents at step t are `drift_t + trait + t pace + w_t`, where
`w_t = w_(t-1) Phi + e_t`. The trait, the first state `w_0` and the innovations `e_t` each have a
free covariance. The subject's own pace is one factor, such as how fast a disease advances, which
may go with the trait.
"""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from mc2vae_plugin.arrays import Bools, Floats


class Series:
    """The covariance of T steps, from `count` parameters: `Phi`, and Cholesky factors.

    The latents that are `noisy`, (D,), also have white noise of an unknown size.
    """

    def __init__(self, steps: int, noisy: Bools) -> None:
        self.steps, self.size = steps, len(noisy)
        lower = np.tri(self.size, dtype=bool)
        lasting = np.hstack([np.ones((2 * self.size, 1)), np.vstack([lower, 0 * lower])]) > 0
        #: The free entries of the factors: of trait and pace, noise, first state and innovations.
        self.free = [lasting, np.diag(noisy), lower, lower]
        self.count = self.size**2 + sum(int(free.sum()) for free in self.free)

    def covariance(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return a whole series' covariance without error, and its derivatives, (P, TD, TD)."""
        lags, roots, _ = self.unpack(theta)
        trait, noise, start, fresh = (root @ root.T for root in roots)
        steps, size, width = self.steps, self.size, self.steps * self.size
        # The states are `e @ carry`, with the first state in the place of an innovation.
        carry = np.linalg.inv(np.eye(width) - np.kron(np.eye(steps, k=1), lags))
        states = carry.T @ block_diag(start, *[fresh] * (steps - 1)) @ carry
        reach = carry.reshape(steps, size, width)
        lasting = np.kron([np.ones(steps), np.arange(steps)], np.eye(size))
        of_lags = np.tensordot(states.reshape(steps, size, width)[:-1], reach[1:], (0, 0))
        of_lags = of_lags.swapaxes(1, 2).reshape(-1, width, width)
        slopes = [of_lags + of_lags.swapaxes(1, 2)]
        own = np.eye(width).reshape(reach.shape)
        routes: list[Any] = [lasting[None], own, reach[:1], reach[1:]]
        for root, free, paths in zip(roots, self.free, routes, strict=True):
            square = square_slopes(root, free)
            slopes.append(np.asarray(sum(path.T @ square @ path for path in paths)))
        white = np.kron(np.eye(steps), noise + 1e-6 * np.eye(size))
        return states + lasting.T @ trait @ lasting + white, np.concatenate(slopes)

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
