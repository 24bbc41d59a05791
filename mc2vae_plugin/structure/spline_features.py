"""The regressors of additive curved mechanisms: `s_j = sum_i f_ij(s_i) + e_j` (Eq. 1).

Each latent offers its children itself and its spline's bends. Their Gram matrix is corrected for
measurement error: a feature `f(t)` carries an error of variance `v E[f'(t)^2]`.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.model.curves import N_BENDS, bend_basis
from mc2vae_plugin.structure.cumulants import Scores

#: A bend of which measurement error makes up more than this share is not used.
_MOST_ERROR = 0.7
#: Keeps the bends of nearly collinear parents from growing huge and cancelling.
_RIDGE = 0.01


class Mechanisms(NamedTuple):
    """The parameters of a curved causal layer."""

    weights: Floats  # (D, D)
    bends: Floats  # (D, N_BENDS, D), on `bend_basis`
    noise: Floats  # (D, D), block diagonal


class SplineFeatures:
    """The D latents, then each latent's usable bends: F features in all."""

    def __init__(self, scores: Scores, latents: Floats) -> None:
        """`latents` are the scores before the covariates' effects were removed, (n, D)."""
        self.owner = scores.moments.owner
        size, seen = len(self.owner), ~np.isnan(scores.values)
        columns, errors, self._mixes = [], [], []
        for i in range(size):
            v = max(scores.moments.error[i, i], 0.0)
            mix, values, error = _bends(latents[seen[:, i], i], v)
            columns.append(np.zeros((len(latents), len(error))))
            columns[-1][seen[:, i]] = values
            errors.append(error)
            self._mixes.append(mix)
        #: The latent of each bend, (F - D,).
        self.latent = np.repeat(np.arange(size), [len(error) for error in errors])
        self._values = np.hstack([np.nan_to_num(scores.values), *columns])
        self._seen = seen
        present = seen[:, np.concatenate([np.arange(size), self.latent])].astype(float)
        gram = self._values.T @ self._values / np.maximum(present.T @ present, 1)
        gram[size:, size:] += np.diag(_RIDGE - np.concatenate(errors))
        gram[:size, :size] = scores.covariance
        # The correction is itself uncertain, and directions smaller than that would explode.
        doubt = (0.03 + 3 / len(latents) ** 0.5) * scores.moments.error.diagonal().mean()
        self.gram = positive_definite(gram, 1e-7 + doubt)

    def residuals(self, dag: Bools, curved: Bools) -> Floats:
        """Return what the mechanisms leave of each score, (n, D); NaN where one is absent."""
        size = len(self.owner)
        needed = dag[np.ix_(self.owner, self.owner)] | np.eye(size, dtype=bool)
        residuals = self._values[:, :size] - self._values @ self._slopes(dag, curved)
        return np.where((~self._seen).astype(float) @ needed > 0, np.nan, residuals)

    def mechanisms(self, dag: Bools, curved: Bools) -> Mechanisms:
        """Return the mechanisms of a DAG, (M, M), of which the arrows `curved` bend."""
        size, slopes = len(self.owner), self._slopes(dag, curved)
        noise = self.gram[:size, :size] - self.gram[:size] @ slopes
        raw = np.array([mix @ slopes[size:][self.latent == i] for i, mix in enumerate(self._mixes)])
        same_channel = self.owner[:, None] == self.owner
        return Mechanisms(slopes[:size] + raw[:, 0], raw[:, 1:], noise * same_channel)

    def _slopes(self, dag: Bools, curved: Bools) -> Floats:
        """Regress each channel's latents on its terms: (F, D)."""
        slopes = np.zeros((len(self.gram), len(self.owner)))
        for m in range(len(dag)):
            used = np.flatnonzero(np.append(dag[self.owner, m], curved[self.owner[self.latent], m]))
            block = np.ix_(used, np.flatnonzero(self.owner == m))
            slopes[block] = np.linalg.solve(self.gram[np.ix_(used, used)], self.gram[block])
        return slopes


def _bends(t: Floats, v: float) -> tuple[Floats, Floats, Floats]:
    """Return bends that are uncorrelated with the latent, with each other and in their errors.

    Returns the weights on `[s, bend_basis(s)]` of each bend's expectation given the latent s,
    then the bends' centred values at the scores t, and their error variances.
    """
    values, left, right = np.split(_basis(np.concatenate([t, t - v**0.5, t + v**0.5])), 3)
    # The error is v f'^2 - v^2 f''^2 / 2; differences one error SD wide already lack v^2 f''^2 / 3
    slopes, turns = (right - left) / 2, right + left - 2 * values
    values = values - values.mean(axis=0)
    total, error = values.T @ values / len(t), (slopes.T @ slopes - turns.T @ turns / 6) / len(t)
    true = total - error
    mix = np.vstack([-true[0, 1:] / max(true[0, 0], 1e-2), np.eye(N_BENDS)])
    spread, axes = np.linalg.eigh(mix.T @ total @ mix)
    mix = mix @ (axes[:, spread > 1e-8] / np.sqrt(spread[spread > 1e-8]))
    shares, axes = np.linalg.eigh(mix.T @ error @ mix)
    mix = mix @ axes[:, shares < _MOST_ERROR]
    return _blur(v) @ mix, values @ mix, shares[shares < _MOST_ERROR]


def _blur(v: float) -> Floats:
    """Return the matrix that takes a spline's weights to those of `E[f(s + error)]`."""
    grid = ndtri(np.linspace(0.002, 0.998, 200))
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    blurred = np.tensordot(weights / weights.sum(), _basis(grid + v**0.5 * nodes[:, None]), 1)
    design = np.column_stack([np.ones(len(grid)), _basis(grid)])
    return np.linalg.lstsq(design, blurred, rcond=None)[0][1:]


def _basis(at: Floats) -> Floats:
    return np.concatenate([at[..., None], bend_basis(torch.from_numpy(at)).numpy()], axis=-1)
