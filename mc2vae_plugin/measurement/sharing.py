"""Which of a channel's factors are its latents.

A channel is a *scale*, whose columns measure common factors with noise, or a *block*, whose
columns are things in themselves. A scale's latents lie among its strong factors, and only other
channels' major factors can point them out, so correlated residuals never make a latent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.measurement.channel_factors import ChannelFactors
from mc2vae_plugin.measurement.cross_moments import CrossMoments
from mc2vae_plugin.measurement.instruments import Canonical, Predictors
from mc2vae_plugin.measurement.options import ChannelOptions
from mc2vae_plugin.measurement.wide_factors import WideFit
from mc2vae_plugin.spectrum import noise_edge

#: The most latents that a channel gets unasked.
MAX_LATENTS = 8
#: A further latent must share this much of what the first leaves unshared, and a scale is a block
#: if other channels explain this much of its noise.
_MIN_SHARE = 0.15
#: With this many columns, a channel shows its own noise without instruments.
_SELF_SUFFICIENT = 7
#: A factor that can be scored no more reliably than this is part of the noise.
_WEAK = 0.4
#: How hard sharing that the latents leave out pulls the first towards the dominant factor.
_PULL = 4.0
_MOST_TILT = 0.25


class Sharing(NamedTuple):
    """A channel's d latents, as orthonormal directions among its k factors."""

    factors: ChannelFactors
    directions: Floats  # (k, d)
    #: The variance of the angle by which each direction may be off: (d,).
    angle: Floats
    #: The share of what the channel has in common with others that passes by its latents.
    tilt: float = 0.0
    #: For a narrow channel of one factor, the columns' covariance with a unit instrument: (p,).
    instrument: Floats | None = None


def has_common_factor(channel: ChannelFactors) -> bool:
    """Tell whether the columns' first component is reliable, by Armor's theta beyond chance."""
    if channel.covariance is None or channel.exact:
        return not channel.exact
    p, n, sd = len(channel.covariance), channel.basis.freedom, channel.covariance.diagonal() ** 0.5
    top = np.linalg.eigvalsh(channel.covariance / sd / sd[:, None])[-1]
    top = max(top - noise_edge(n, p, margin=0) / n + 1, 1)
    return bool(p / (p - 1) * (1 - 1 / top) > _WEAK / 2)


def find_sharing(
    channels: Sequence[ChannelFactors], cross: CrossMoments, options: Sequence[ChannelOptions]
) -> list[Sharing]:
    """Return every channel's latents: first the scales', then the blocks' that predict those."""
    tiers = [_tiers(channel) for channel in channels]
    offers = [cross.scorer(m, ch)[:, tiers[m][1]] for m, ch in enumerate(channels)]
    predictors, found, channels = Predictors(cross, offers), {}, list(channels)
    for m, (channel, option) in enumerate(zip(channels, options, strict=True)):
        narrow = cross.by_column[m] and len(channel.fit.noise) < _SELF_SUFFICIENT
        if not channel.exact and narrow and _shares_noise(m, channel, predictors, option):
            channels[m] = channel = channel.as_block()
        if channel.exact:
            offers[m] = cross.scorer(m, channel)
            continue
        found[m] = _latents(m, channel, tiers[m][0], cross, predictors, option)
        offers[m] = cross.scorer(m, channel) @ found[m].directions
        if narrow and channel.loadings.shape[1] == 1:
            pairs = predictors.canonical(m, channel.basis, channel.scorer)
            found[m] = found[m]._replace(instrument=pairs.covariance[:, 0] if pairs.rank else None)
    if len(found) < len(channels):
        predictors = Predictors(cross, offers)
    return [
        found.get(m) or _latents(m, channel, _tiers(channel)[0], cross, predictors, options[m])
        for m, channel in enumerate(channels)
    ]


def _tiers(channel: ChannelFactors) -> tuple[Ints, Ints]:
    """Return the positions of the strong factors, and of the major ones among them.

    A major factor explains a column's worth of variance, or a third as much as the first.
    """
    sizes = (channel.loadings**2).sum(axis=0)
    major = (sizes >= min(1, sizes[0] / 3)) | channel.exact
    strong = major | (sizes / (sizes + channel.fit.noise.mean()) > _WEAK)
    return np.flatnonzero(strong), np.flatnonzero(major)


def _shares_noise(
    m: int, channel: ChannelFactors, predictors: Predictors, option: ChannelOptions
) -> bool:
    """Tell whether the others explain much of what the channel's factors leave of its columns."""
    if option != ChannelOptions() or isinstance(channel.fit, WideFit):
        return False
    k = channel.loadings.shape[1]
    contrasts = channel.fit.axes[:, k:] / np.sqrt(channel.fit.noise)[:, None]
    pairs = predictors.canonical(m, channel.basis, contrasts)
    share = pairs.shares.sum() / contrasts.shape[1] - pairs.predictors / channel.basis.freedom
    return bool(share > _MIN_SHARE)


def _latents(
    m: int,
    channel: ChannelFactors,
    strong: Ints,
    cross: CrossMoments,
    predictors: Predictors,
    option: ChannelOptions,
) -> Sharing:
    """Return the directions that the instruments predict, with the construct first."""
    k, n = channel.loadings.shape[1], channel.basis.freedom
    construct = np.eye(k)[0] if option.anchor is None else channel.loadings[option.anchor]
    construct = construct / np.linalg.norm(construct)
    if (option.latents or 0) > len(strong):
        strong = np.arange(k)
    if k == 1:
        return Sharing(channel, np.ones((1, 1)), np.zeros(1))
    scorer = cross.scorer(m, channel)
    pairs = predictors.canonical(m, channel.basis, scorer[:, strong])
    real = predictors.genuine(m, channel.basis, pairs, min(pairs.rank, MAX_LATENTS))
    everything = scorer.T @ pairs.covariance[:, real]  # of each factor with each instrument
    sharing = everything * np.isin(np.arange(k), strong)[:, None]
    d = option.latents or _count(pairs, real, sharing, construct, channel)

    left_out = 0.0 if channel.exact else (np.linalg.svd(sharing, compute_uv=False)[d:] ** 2).sum()
    pulled = sharing @ sharing.T + _PULL * left_out * np.outer(construct, construct)
    # The strongest factors make up the number, and break ties.
    directions = np.linalg.eigh(pulled + 1e-9 * np.diag(np.arange(k, 0, -1)))[1][:, ::-1][:, :d]
    first = construct if option.anchor is not None else directions @ (construct @ directions)
    if option.anchor is not None or (first @ first >= 0.5 and not channel.exact):
        first = first / np.linalg.norm(first)
        rest = np.linalg.svd(directions - np.outer(first, first @ directions))[0]
        directions = np.column_stack([first, rest[:, : d - 1]])
    if not real or option.anchor is not None:
        return Sharing(channel, directions, np.zeros(d))
    shared = np.maximum(((directions.T @ sharing) ** 2).sum(axis=1), 1 / n)
    # Had the latents followed their best instrument, this much of them would be private.
    missed = everything[:, 0] - directions @ (everything[:, 0] @ directions)
    chance = (k - d + (channel.scorer**2).T.dot(channel.fit.noise)[d:].sum()) / n
    tilt = max(float((missed @ missed - 2 * chance) / (everything[:, 0] ** 2).sum()), 0)
    return Sharing(channel, directions, (len(strong) > d) / (n * shared), min(tilt, _MOST_TILT))


def _count(
    pairs: Canonical, real: list[int], sharing: Floats, construct: Floats, channel: ChannelFactors
) -> int:
    """Count the shared directions that earn a latent. A block keeps every link that it has."""
    n, shares = channel.basis.freedom, pairs.shares[real]
    for d in range(1, len(real)):
        chance = noise_edge(len(pairs.shares) - d, pairs.predictors - d, margin=2) / n
        material = shares[d] > _MIN_SHARE * (1 - shares[0]) + chance
        held = np.cumsum((construct @ np.linalg.qr(sharing)[0]) ** 2)
        if not (channel.exact or material or held[d - 1] < 0.5 <= held[d]):
            return d
    return max(len(real), 1)
