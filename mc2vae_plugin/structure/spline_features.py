"""The regressors of additive curved mechanisms: `s_j = sum_i f_ij(s_i) + e_j` (Eq. 1).

Each latent offers its children itself and its spline's bends. Their Gram matrix is corrected for
measurement error: a feature `f(t)` carries an error of variance `v E[f'(t)^2]`.
"""

import numpy as np
import torch
from scipy.special import ndtri

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.model.curves import N_BENDS, bend_basis
from mc2vae_plugin.structure.sample import Sample

#: A bend of which measurement error makes up more than this share is not used. With all bends,
#: `curved` at a reliability of 0.7 has 2.3 more wrong arrows a study.
_MOST_ERROR = 0.7
#: Keeps the bends of nearly collinear parents from growing huge and cancelling. Without it,
#: small or noisy `curved` studies have 0.25 more false links.
_RIDGE = 0.01


class SplineFeatures:
    """The D latents, then the usable bends of those whose channels `bend`: F features in all."""

    def __init__(self, sample: Sample, bend: Bools) -> None:
        moments, seen = sample.moments, ~np.isnan(sample.values)
        self._owner, size = moments.owner, len(moments.owner)
        columns, errors, self._mixes = [], [], {}
        for i in np.flatnonzero(bend[self._owner]).tolist():
            v = max(moments.error[i, i], 0.0)
            self._mixes[i], values, error = _bends(sample.scores[seen[:, i], i], v)
            columns.append(np.zeros((len(seen), len(error))))
            columns[-1][seen[:, i]] = values
            errors.append(error)
        self._latent = np.repeat(list(self._mixes), [len(error) for error in errors])
        #: The channel of each bend, (F - D,).
        self.source = self._owner[self._latent]
        #: The subjects' bends, zero where a channel is absent: (n, F - D).
        self.bends = np.hstack(columns)
        #: The same less the covariates' effects, as far as those show in the scores.
        self.values = self.bends.copy()
        effects = np.insert(np.nan_to_num(sample.scores - sample.values), 0, 1, axis=1)
        for i in self._mixes:
            cells, x = np.ix_(seen[:, i], self._latent == i), effects[seen[:, i]]
            self.values[cells] -= x @ np.linalg.lstsq(x, self.bends[cells], rcond=1e-6)[0]
        experiment = sample.experiment
        self._condition = experiment.condition if experiment else np.zeros(len(seen), dtype=int)
        values = np.hstack([np.nan_to_num(sample.values), self.values])
        present = seen[:, np.concatenate([np.arange(size), self._latent])].astype(float)
        pairs = np.maximum((present.T * sample.weights) @ present, 1e-9)
        gram = (values.T * sample.weights) @ values / pairs
        gram[size:, size:] += np.diag(_RIDGE - np.concatenate(errors))
        # The correction is itself uncertain, and directions smaller than that would explode.
        doubt = (0.03 + 3 / len(seen) ** 0.5) * moments.error.diagonal().mean()
        gram[:size, :size] = moments.plausible_covariance
        through = gram[size:, :size] @ np.linalg.solve(gram[:size, :size], gram[:size, size:])
        gram[size:, size:] = through + positive_definite(gram[size:, size:] - through, 1e-7 + doubt)
        self.gram, self._features, self._seen = gram, values, seen

    def unevenness(self, slopes: Floats, effect: int, parents: Bools) -> float:
        """Return the share of the variance of an effect's squared noise that its parents explain.

        `slopes` are the effect's regression on the features, (F, its latents).
        """
        noise, rows = self._noise(slopes, effect, parents)
        squares = (noise**2 - 1) / (noise**2).std(axis=0)
        predictors = rows[:, np.append(parents[self._owner], parents[self.source])]
        cross = predictors.T @ squares
        explained = (cross * np.linalg.solve(predictors.T @ predictors, cross)).sum()  # Koenker's
        return float((explained - cross.size) / len(rows))

    def negentropy(self, slopes: Floats, effect: int, parents: Bools) -> float:
        """Return how much less entropy an effect's noise has than a Gaussian (Hyvärinen 1998)."""
        u = self._noise(slopes, effect, parents)[0]
        even = (np.logaddexp(u, -u) - np.log(2)).mean(axis=0) - 0.37457  # of log cosh
        odd = (u * np.exp(-(u**2) / 2)).mean(axis=0)
        return float((79.047 * even**2 + 7.4129 * odd**2).sum())

    def _noise(self, slopes: Floats, effect: int, parents: Bools) -> tuple[Floats, Floats]:
        """Return the standardised noise and the features, of the rows that have all they need."""
        own = self._owner == effect
        complete = self._seen[:, own | parents[self._owner]].all(axis=1)
        kept = slice(None) if complete.all() or complete.sum() < 30 else complete
        rows, condition = self._features[kept], self._condition[kept]
        noise = rows[:, : len(own)][:, own] - rows @ slopes
        # An experiment may shift and rescale a noise, and a mixture would pass for a shape.
        counts = np.bincount(condition).clip(1)
        for u in noise.T:
            u -= (np.bincount(condition, u) / counts)[condition]
            u /= np.sqrt(np.bincount(condition, u**2) / counts + 1e-12)[condition]
        return noise, rows

    def on_basis(self, slopes: Floats) -> Floats:
        """Turn slopes on the bends, among `slopes` (F, D), into weights on `[s, bend_basis(s)]`.

        Returns (D, 1 + N_BENDS, D), from cause to effect.
        """
        size = len(self._owner)
        raw = np.zeros((size, 1 + N_BENDS, size))
        for i, mix in self._mixes.items():
            raw[i] = mix @ slopes[size:][self._latent == i]
        return raw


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
