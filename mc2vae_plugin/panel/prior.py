"""The weak prior of the cross-lagged model's parameters, and where their fit starts."""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.panel.series import Series

#: The prior spread of an effect on another latent, in standard deviations of change. Without it,
#: huge effects of noisy latents can stand in for whatever else the model lacks.
EFFECT = 0.25
#: The prior spread of the drift, which only keeps a flat fit finite.
_DRIFT = 30.0


class Prior(NamedTuple):
    """Independent normals over the P parameters, times the size of those on a `diagonal`.

    At zero a Cholesky factor has no slope, so the doubt about its variance would vanish there, and
    come back with the last digit. A density that rises from zero keeps it away (Chung et al. 2015).
    """

    centre: Floats
    spread: Floats
    diagonal: Bools
    start: Floats

    @classmethod
    def of(cls, series: Series, y: Floats, error: Floats, doubt: Floats, knots: int) -> "Prior":
        """Suit series `y`, (N, T, D), whose white noise has the variance `error ± doubt`, (D,)."""
        size, total = series.size, np.nanstd(y, axis=(0, 1)).clip(1)[:, None]
        eye, ones, flat = np.eye(size), np.ones((size, size)), np.zeros((knots, size))
        traits = np.eye(2 * size, size + 1, k=1)
        noise, room = np.diag(np.sqrt(error)), np.diag(np.sqrt(error + doubt) - np.sqrt(error))
        centre = series.pack(0 * eye, [0 * traits, noise, 0 * eye, 0 * eye], flat)
        # A trait or a first state may be as large as the scores, and the rest as their changes.
        lasting = np.vstack([total, ones[:, :1]]) * np.ones(size + 1)
        roots = [lasting, room, total * ones, ones]
        spread = series.pack(np.where(eye, 1, EFFECT), roots, flat + _DRIFT)
        diagonal = series.pack(0 * eye, [traits, eye, eye, eye], flat) > 0

        traits[:size] *= np.sqrt(np.maximum(total**2 - 1, 0.5))
        changes = np.nan_to_num(np.diff(y, axis=1)).sum(axis=1)
        traits[size:, 0] = 0.1 * np.linalg.eigh(np.atleast_2d(np.cov(changes.T)))[1][:, -1]
        start = series.pack(0.3 * eye, [traits, np.maximum(noise, room / 3), eye, eye], flat)
        return cls(centre, spread, diagonal, start)

    def loss(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Return the negative log density, its gradient, and the diagonal of its Hessian."""
        z, sizes = (theta - self.centre) / self.spread, np.where(self.diagonal, theta, 1)
        loss, barrier = z @ z / 2 - np.log(np.abs(sizes)).sum(), self.diagonal / sizes
        return float(loss), z / self.spread - barrier, self.spread**-2 + barrier**2
