"""Split a channel's factors into causal latents and private factors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.channel_factors import ChannelFactors, analyse
from mc2vae_plugin.measurement.factor_analysis import EXACT, FactorFit, fit_factors
from mc2vae_plugin.measurement.shape import bend_share
from mc2vae_plugin.measurement.wide_factors import WideFit
from mc2vae_plugin.model.linear_channel import LinearChannel

#: From this bend share on, v is too low by about `_HIDDEN_ERROR` of itself, give or take as much.
_FULLY_BENT = 0.2
_HIDDEN_ERROR = 0.25
#: Bends that can make up less than this share of the scores' variance are harmless.
_HARMLESS_BEND = 0.001


class Decoder(NamedTuple):
    """A fitted channel, whose latents have about unit variance given the covariates."""

    channel: LinearChannel
    #: The standard error of each latent's evidence variance v: (d,).
    error_sd: Floats
    #: Whether the channel has a latent a column, which leaves no noise to estimate.
    exact: bool
    #: Whether the columns are linear in the latents, as far as the scores are concerned.
    straight: bool


class _Factors(NamedTuple):
    loadings: Floats  # L: (p, k)
    noise: Floats  # psi: (p,)
    coefficients: Tensor  # (1 + q, p)
    #: The covariance of each instrument with each factor: (r, k).
    sharing: Floats
    #: The sampling covariance of log psi: (p, p), or its diagonal's one value.
    noise_uncertainty: Floats | float
    #: The share of each fitted factor that is the true factor rather than fitted noise: (k,).
    purity: Floats


def fit_decoder(x: Tensor, own: ChannelFactors, instruments: Tensor, d: int) -> Decoder:
    """Return the channel whose d latents are the factors that the instruments predict."""
    p, n = x.shape[1], own.design.freedom
    if isinstance(own.fit, WideFit):
        factors = _wide_factors(own, own.fit, instruments)
    elif d == p:
        factors = _exact_factors(own, instruments)
    else:
        factors = _narrow_factors(x, own, instruments, d)
    directions, strength = _shared_directions(factors.sharing, d)
    shared, private, encoder, error = _split(factors, directions)
    # Bent columns leave part of their bends in the score, where it passes for signal.
    bend = bend_share(own, encoder) if d < p else 0.0
    hidden = min(bend / _FULLY_BENT, 1) * (_HIDDEN_ERROR * error.mean() + 0.005)
    if hidden:
        factors = factors._replace(purity=factors.purity / (1 + hidden))
        shared, private, encoder, error = _split(factors, directions)

    # A covariate's effect along the loadings belongs to the latent, not to the columns.
    coefficients = factors.coefficients.cpu().numpy()
    direct = coefficients[1:] - coefficients[1:] @ encoder @ shared.T
    values = (coefficients[0], shared, private, direct, np.log(factors.noise))
    channel = LinearChannel.of(*(torch.tensor(value, device=x.device) for value in values))
    error_sd = np.hypot(_error_sd(factors, encoder, private, strength, n), hidden) * (d < p)
    straight = bend * error.sum() < _HARMLESS_BEND
    return Decoder(channel, error_sd, d == p, straight)


def _split(factors: _Factors, directions: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the loadings W and U, the encoder's weights and the evidence's variance v."""
    mix = np.sqrt(factors.purity)[:, None] * directions  # (k, d)
    shared = factors.loadings @ mix
    left, axes = np.linalg.eigh(np.eye(len(mix)) - mix @ mix.T)
    private = factors.loadings @ (axes[:, left > 1e-6] * np.sqrt(left[left > 1e-6]))
    # The sign that makes the larger loadings positive; the first column breaks a tie.
    shared *= np.where((shared * np.abs(shared)).sum(axis=0) + 1e-6 * shared[0] < 0, -1, 1)
    encoder = _encoder_weights(shared, private, factors.noise)
    error = factors.noise @ encoder**2 + ((private.T @ encoder) ** 2).sum(axis=0)
    return shared, private, encoder, error


def _narrow_factors(x: Tensor, own: ChannelFactors, instruments: Tensor, d: int) -> _Factors:
    """Factor-analyse the columns again with the instruments as further columns.

    An instrument is one more noisy reading of the latents, so it points them out among the
    factors, and it settles the noise of a channel too narrow to do that alone.
    """
    p, r = x.shape[1], instruments.shape[1]
    k = own.fit.loadings.shape[1]
    joint = own
    if r == 1:
        guess = _noise_guess(own, instruments) if p > 2 else None
        joint = analyse(torch.cat([x, instruments], 1), own.design, False, max(k, d), guess)
    elif r > 1:
        # Instruments' errors are uncorrelated only along the axes of what they share.
        for _ in range(2):
            joint = analyse(torch.cat([x, instruments], 1), own.design, False, max(k, d))
            axes = np.linalg.svd(joint.fit.loadings[p:])[0]
            instruments = instruments @ torch.as_tensor(axes, device=x.device)
    fit = joint.fit
    assert isinstance(fit, FactorFit)
    return _Factors(
        fit.loadings[:p],
        fit.noise[:p],
        joint.coefficients[:, :p],
        fit.loadings[p:],
        fit.noise_uncertainty(own.design.freedom)[:p, :p],
        np.ones(fit.loadings.shape[1]),
    )


def _noise_guess(own: ChannelFactors, instruments: Tensor) -> Floats:
    """Return noise variances for the columns and the instrument, from the factors at hand."""
    cross = (own.residual.T @ instruments[:, 0]).cpu().numpy() / own.design.freedom
    weighted = own.fit.loadings.T / own.fit.noise
    sharing = np.linalg.solve(weighted @ own.fit.loadings, weighted @ cross)
    return np.append(own.fit.noise, max(1 - sharing @ sharing, 0.05))


def _exact_factors(own: ChannelFactors, instruments: Tensor) -> _Factors:
    """Take the columns at face value: with a latent a column, no noise can be told apart."""
    assert own.covariance is not None
    p, n = len(own.covariance), own.design.freedom
    fit = fit_factors(own.covariance, n, p)
    cross = (own.residual.T @ instruments).cpu().numpy() / n
    sharing = np.linalg.solve(fit.loadings, cross).T
    return _Factors(fit.loadings, np.full(p, EXACT), own.coefficients, sharing, 0.0, np.ones(p))


def _wide_factors(own: ChannelFactors, fit: WideFit, instruments: Tensor) -> _Factors:
    """Keep the factors as they are: with so many columns, instruments add nothing to them."""
    cross = (instruments.T @ fit.scores).cpu().numpy() / len(instruments)
    signal = (fit.loadings**2 / fit.noise[:, None]).sum(axis=0)
    purity = np.minimum(fit.fidelity * (1 + 1 / signal), 1)
    sharing = cross / np.sqrt(fit.fidelity)
    return _Factors(
        fit.loadings, fit.noise, own.coefficients, sharing, 2 / own.design.freedom, purity
    )


def _shared_directions(sharing: Floats, d: int) -> tuple[Floats, Floats]:
    """Return d orthonormal directions among the factors, (k, d), and how much each shares.

    Those that the instruments predict come first; the strongest factors make up the number.
    """
    r, k = sharing.shape
    _, strength, axes = np.linalg.svd(sharing, full_matrices=False)
    directions = axes.T
    if r < d:
        directions = np.linalg.qr(np.hstack([directions, np.eye(k)]))[0]
    return directions[:, :d], np.append(strength, np.ones(d))[:d]


def _encoder_weights(shared: Floats, private: Floats, noise: Floats) -> Floats:
    """Return the weights `N^-1 W (W' N^-1 W)^-1` of the evidence on complete rows, (p, d)."""
    loadings = np.hstack([shared, private])
    weighted = loadings / noise[:, None]
    prior = np.diag(np.where(np.arange(loadings.shape[1]) < shared.shape[1], 1e-12, 1.0))
    return np.asarray(weighted @ np.linalg.inv(loadings.T @ weighted + prior)[:, : shared.shape[1]])


def _error_sd(
    factors: _Factors, encoder: Floats, private: Floats, strength: Floats, n: int
) -> Floats:
    """Return the standard error of v, by the delta method."""
    noise_parts = encoder**2 * factors.noise[:, None]  # v = their sum + private factors' leak
    from_noise = (noise_parts * np.dot(factors.noise_uncertainty, noise_parts)).sum(axis=0)
    # A latent's direction among the factors is off by an angle of about this variance.
    angle = 1 / (n * np.maximum(strength**2, 1 / n))
    leak = ((private.T @ encoder) ** 2).sum(axis=0)
    rivals = factors.loadings.shape[1] - encoder.shape[1]
    return np.asarray(np.sqrt(from_noise + 4 * leak * angle * (rivals > 0) + (rivals * angle) ** 2))
