"""Split a channel's factors into causal latents and private factors."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.channel_factors import ChannelFactors
from mc2vae_plugin.measurement.cross_moments import ROUNDING
from mc2vae_plugin.measurement.factor_analysis import EXACT, fit_factors
from mc2vae_plugin.measurement.options import ChannelOptions
from mc2vae_plugin.measurement.sharing import Sharing
from mc2vae_plugin.measurement.wide_factors import WideFit
from mc2vae_plugin.model.linear_channel import LinearChannel

#: From this bend share on, v is too low by about `_HIDDEN_ERROR` of itself, give or take as much.
_FULLY_BENT = 0.2
_HIDDEN_ERROR, _LEAST_HIDDEN = 0.25, 0.005
#: Bends that can make up less than this share of the scores' variance are harmless.
_HARMLESS_BEND = 0.001
_BEND_ALPHA = 1e-4


class Decoder(NamedTuple):
    """A fitted channel, whose latents have about unit variance given the covariates."""

    channel: LinearChannel
    #: The standard error of each latent's evidence variance v: (d,).
    error_sd: Floats
    #: Whether the columns are taken at face value, without noise.
    exact: bool
    #: Whether the columns are linear in the latents, as far as the scores are concerned.
    straight: bool
    #: Whether they bend so much that their residuals are mostly curves of the latents.
    bent: bool
    #: The weights of the channel's readings in its scores, averaged over gaps: (q, d).
    reader: Floats
    #: The variance that the latents leave of each column: (p,).
    noise: Floats
    #: `N^-1 (I - W e')`, which takes the latents out of a narrow scale's columns: (p, p).
    stripper: Floats | None


class _Factors(NamedTuple):
    loadings: Floats  # L: (p, k)
    noise: Floats  # psi: (p,)
    #: The sampling covariance of log psi: (p, p), or its diagonal's one value.
    noise_uncertainty: Floats | float
    #: The share of each fitted factor that is the true factor rather than fitted noise: (k,).
    purity: Floats


class _Split(NamedTuple):
    shared: Floats  # W: (p, d)
    private: Floats  # U: (p, k')
    noise: Floats  # psi: (p,)
    encoder: Floats  # e: (p, d)
    error: Floats  # v: (d,)


def fit_decoder(sharing: Sharing, option: ChannelOptions, by_column: bool) -> Decoder:
    """Return the channel whose latents are the given directions among its factors."""
    own, factors = sharing.factors, _factors(sharing)
    split = _split(factors, sharing.directions, option.anchor)
    # Bent columns leave part of their bends in the score, where it passes for signal.
    bend = 0.0 if own.exact else _bend_share(own, split.encoder)
    hidden = min(bend / _FULLY_BENT, 1) * (_HIDDEN_ERROR * split.error + _LEAST_HIDDEN)
    if bend:
        split = _split(factors, sharing.directions / np.sqrt(1 + hidden), option.anchor)
    doubts = (_error_sd(factors, split, sharing.angle), hidden, sharing.tilt)
    error_sd = np.sqrt(sum(np.square(doubt) for doubt in doubts)) * (not own.exact)
    coefficients = own.coefficients.cpu().numpy()
    if option.reliability is not None:
        effects, gram = coefficients @ split.encoder[:, 0], own.basis.gram.cpu().numpy()
        explained = effects @ gram @ effects / gram[0, 0] - (effects @ gram[0] / gram[0, 0]) ** 2
        split, error_sd[0] = _with_reliability(split, option.reliability, explained), 0

    shared, private, noise, encoder, error = split
    # A covariate's effect along the loadings belongs to the latent, not to the columns.
    direct = coefficients[1:] - coefficients[1:] @ encoder @ shared.T
    values = (coefficients[0], shared, private, direct, np.log(noise))
    channel = LinearChannel.of(*(own.coefficients.new_tensor(value) for value in values))
    reader: Floats = own.loadings.T @ encoder
    stripper = None
    if by_column:
        reader = encoder
        if not own.exact:
            inverse = np.linalg.inv(private @ private.T + np.diag(noise))
            stripper = inverse - inverse @ shared @ encoder.T
            if own.observed is not None:
                reader = encoder * own.observed[:, None]
                reader = reader @ np.linalg.pinv(shared.T @ reader)
    exact, straight = own.exact and option.reliability is None, bend * error.sum() < _HARMLESS_BEND
    left = noise + (private**2).sum(axis=1)
    return Decoder(channel, error_sd, exact, straight, bend >= _FULLY_BENT, reader, left, stripper)


def _factors(sharing: Sharing) -> _Factors:
    own, fit, n = sharing.factors, sharing.factors.fit, sharing.factors.basis.freedom
    p, k = own.loadings.shape
    if isinstance(fit, WideFit):
        signal = (fit.loadings**2 / fit.noise[:, None]).sum(axis=0)
        purity = np.minimum(fit.fidelity * (1 + 1 / signal), 1)
        return _Factors(fit.loadings, fit.noise, 2 / n, purity)
    if fit.exact:
        return _Factors(own.loadings, fit.noise, 0.0, np.ones(k))
    if (cross := sharing.instrument) is None:
        return _Factors(own.loadings, fit.noise, fit.noise_uncertainty(n), np.ones(k))
    # An instrument is one more noisy reading of the factor, and settles the columns' noise.
    joint = np.block([[own.covariance, cross[:, None]], [cross, np.ones(1)]])
    guess = np.append(fit.noise, max(1 - float(cross @ own.scorer[:, 0]) ** 2, 0.05))
    fit = fit_factors(joint, n, 1, guess if p > 2 else None)
    return _Factors(fit.loadings[:p], fit.noise[:p], fit.noise_uncertainty(n)[:p, :p], np.ones(k))


def _split(factors: _Factors, directions: Floats, anchor: int | None) -> _Split:
    mix = np.sqrt(factors.purity)[:, None] * directions  # (k, d)
    shared, private = factors.loadings @ mix, factors.loadings[:, :0]
    if len(mix) > 1 or abs(mix[0, 0]) < 1:
        left, axes = np.linalg.eigh(np.eye(len(mix)) - mix @ mix.T)
        private = factors.loadings @ (axes[:, left > 1e-6] * np.sqrt(left[left > 1e-6]))
    shared *= _signs(shared, anchor)
    # e = N^-1 W (W' N^-1 W)^-1, by Woodbury's identity with a flat prior on the latents
    loadings, d = np.hstack([shared, private]), shared.shape[1]
    weighted = loadings / factors.noise[:, None]
    prior = np.diag(np.where(np.arange(loadings.shape[1]) < d, 1e-12, 1.0))
    encoder = weighted @ np.linalg.inv(loadings.T @ weighted + prior)[:, :d]
    error = factors.noise @ encoder**2 + ((private.T @ encoder) ** 2).sum(axis=0)
    return _Split(shared, private, factors.noise, encoder, error)


def _signs(shared: Floats, anchor: int | None) -> Floats:
    """Return the signs that make most large loadings positive or, in a tie, the first of them."""
    votes = np.sign(shared) * (np.abs(shared) > np.abs(shared).max(axis=0) / 2)
    lead = 2 * votes.sum(axis=0) + votes[np.abs(votes).argmax(axis=0), np.arange(votes.shape[1])]
    if anchor is not None:
        lead[0] = shared[anchor, 0]
    return np.where(lead < 0, -1.0, 1.0)


def _with_reliability(split: _Split, reliability: float, explained: float) -> _Split:
    """Move variance between the first latent and its error, and keep the encoder's direction.

    The score's variance is `1 + v`, plus what the covariates explain of it.
    """
    shared, private, noise, encoder, error = split
    variance = 1 + error[0]
    wanted = min(max((1 - reliability) * (variance + explained), EXACT), 0.95 * variance)
    if wanted < error[0] or len(noise) == 1:
        noise, private = noise * wanted / error[0], private * math.sqrt(wanted / error[0])
    else:
        private = np.column_stack([private, shared[:, 0] * math.sqrt(wanted - error[0])])
    scale = np.append(math.sqrt(variance - wanted), np.ones(len(error) - 1))
    error = np.append(wanted, error[1:]) / scale**2
    return _Split(shared * scale, private, noise, encoder / scale, error)


def _error_sd(factors: _Factors, split: _Split, angle: Floats) -> Floats:
    """Return the standard error of v, by the delta method."""
    noise_parts = split.encoder**2 * factors.noise[:, None]  # v = their sum + private factors' part
    from_noise = (noise_parts * np.dot(factors.noise_uncertainty, noise_parts)).sum(axis=0)
    private = ((split.private.T @ split.encoder) ** 2).sum(axis=0)
    others = factors.loadings.shape[1] - split.encoder.shape[1]
    return np.asarray(np.sqrt(from_noise + 4 * private * angle + (others * angle) ** 2))


def _bend_share(own: ChannelFactors, encoder: Floats) -> float:
    """Return how much the scores' squares and cubes explain of the channel's other directions.

    This is a sum of squared correlations, and zero where it could be chance.
    """
    t = own.basis.unweigh(own.residual @ own.residual.new_tensor(encoder)).cpu().numpy().T
    d, n, square = len(t), own.basis.freedom, t * t
    powers = np.concatenate([np.ones_like(t[:1]), t, square, square * t], dtype=float)
    if own.basis.root_weights is not None:
        powers *= own.basis.root_weights.cpu().numpy().T
    gram = powers @ powers.T
    if isinstance(fit := own.fit, WideFit):
        cross = powers @ fit.scores.cpu().numpy()
    else:
        whiten = fit.axes / np.sqrt(fit.noise[:, None])
        whiten /= np.sqrt(fit.spectrum + ROUNDING * (whiten**2).sum(axis=0))
        cross = powers.astype(np.float32) @ own.residual.cpu().numpy() @ whiten
    root = np.linalg.cholesky(gram + 1e-9 * np.diag(gram.diagonal() + 1))
    statistic = float((np.linalg.solve(root, cross)[1 + d :] ** 2).sum())
    freedom = 2 * d * max(cross.shape[1] - d, 1)
    return (statistic - freedom) / n if chdtrc(freedom, statistic) < _BEND_ALPHA else 0.0
