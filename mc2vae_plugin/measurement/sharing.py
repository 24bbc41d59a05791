"""Which of a channel's factors are its latents.

A channel is a *scale*, whose columns measure common factors with noise, or a *block*, whose
columns are things in themselves. A scale's latents lie among its strong factors, and only other
channels' major factors can point them out, so correlated residuals never make a latent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.measurement.channel_factors import ChannelFactors
from mc2vae_plugin.measurement.cross_moments import CrossMoments
from mc2vae_plugin.measurement.factor_analysis import FactorFit
from mc2vae_plugin.measurement.instruments import Predictors
from mc2vae_plugin.measurement.options import ChannelOptions

#: The most latents that a channel gets unasked.
MAX_LATENTS = 8
#: A further latent must share this much of what the first leaves unshared, and a scale is a block
#: if other channels explain this much of its noise. One column in eight with a cross-loading of
#: 0.3 stays under it.
_MIN_SHARE = 0.15
#: With this many columns, a channel shows its own noise without instruments.
_SELF_SUFFICIENT = 7
#: A factor that can be scored no more reliably than this is weak; at half of it there is none.
_WEAK = 0.35
#: How hard sharing that the latents leave out pulls the first towards the dominant factor.
_PULL = 4.0
#: The share of a construct that may be minor factors, and so the most doubt that they add to v.
_MOST_TILT = 0.2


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


def is_block(channel: ChannelFactors) -> bool:
    """Tell whether a narrow channel's columns are levels, or too unrelated to share a factor."""
    return channel.category or channel.consistency < _WEAK / 2


def find_sharing(
    channels: Sequence[ChannelFactors], cross: CrossMoments, options: Sequence[ChannelOptions]
) -> list[Sharing]:
    """Return every channel's latents: first the scales', then the blocks' that predict those."""
    offers = [cross.scorer(m, ch)[:, _major(ch)] for m, ch in enumerate(channels)]
    predictors, found, channels = Predictors(cross, offers), {}, list(channels)
    for m, (channel, option) in enumerate(zip(channels, options, strict=True)):
        p, k = channel.loadings.shape
        narrow = cross.by_column[m] and p < _SELF_SUFFICIENT and not channel.exact
        if narrow and option == ChannelOptions() and _shares_noise(m, channel, predictors):
            channels[m] = channel = channel.as_block()
        if channel.exact:
            offers[m] = cross.scorer(m, channel)
            continue
        found[m] = _latents(m, channel, cross, predictors, option)
        offers[m] = cross.scorer(m, channel) @ found[m].directions
        if narrow and k == 1:
            pairs = predictors.canonical(m, channel.basis, channel.scorer if p > 2 else np.eye(2))
            found[m] = found[m]._replace(instrument=pairs.covariance[:, 0] if pairs.rank else None)
    if len(found) < len(channels):
        predictors = Predictors(cross, offers)
    return [
        found.get(m) or _latents(m, channel, cross, predictors, options[m])
        for m, channel in enumerate(channels)
    ]


def _major(channel: ChannelFactors) -> Bools:
    """Return the factors that explain a column's worth of variance, or a third of the first's."""
    sizes = (channel.loadings**2).sum(axis=0)
    return np.asarray((sizes >= min(1, sizes[0] / 3)) | channel.exact)


def _shares_noise(m: int, channel: ChannelFactors, predictors: Predictors) -> bool:
    """Tell whether the others explain much of what a narrow scale's factors leave of its columns.

    Where the common factor is weak, a tenth as much is enough.
    """
    fit = channel.fit
    assert isinstance(fit, FactorFit)
    p, k = channel.loadings.shape
    # Two columns do not fix their loadings, so their noise is what the first shared pair leaves.
    skipped = int(p == 2)
    contrasts = fit.axes[:, k - skipped :] / np.sqrt(fit.noise)[:, None]
    pairs = predictors.canonical(m, channel.basis, contrasts)
    share = pairs.shares[skipped:].sum() / (p - k) - pairs.predictors / channel.basis.freedom
    return pairs.rank > skipped and share > _MIN_SHARE / (1 if channel.consistency > _WEAK else 10)


def _latents(
    m: int,
    channel: ChannelFactors,
    cross: CrossMoments,
    predictors: Predictors,
    option: ChannelOptions,
) -> Sharing:
    """Return the directions that the instruments predict, with the construct first."""
    k, n = channel.loadings.shape[1], channel.basis.freedom
    if k == 1:
        return Sharing(channel, np.ones((1, 1)), np.zeros(1))
    sizes, major = (channel.loadings**2).sum(axis=0), _major(channel)
    strong = major | (sizes / (sizes + channel.fit.noise.mean()) > _WEAK)
    strong |= (option.latents or 0) > strong.sum()
    scorer = cross.scorer(m, channel)
    pairs = predictors.canonical(m, channel.basis, scorer[:, strong])
    real = predictors.genuine(m, channel.basis, pairs, min(pairs.rank, MAX_LATENTS))
    everything = scorer.T @ pairs.covariance[:, real]  # of each factor with each instrument
    sharing = everything * strong[:, None]
    construct = np.eye(k)[0] if option.anchor is None else channel.loadings[option.anchor]
    construct = construct / np.linalg.norm(construct)

    d = option.latents or _count(pairs.shares[real], sharing, construct, channel)
    left_out = 0.0 if channel.exact else (np.linalg.svd(sharing, compute_uv=False)[d:] ** 2).sum()
    pulled = sharing @ sharing.T + _PULL * left_out * np.outer(construct, construct)
    # The strongest factors make up the number, and break ties.
    directions = np.linalg.eigh(pulled + 1e-9 * np.diag(np.arange(k, 0, -1)))[1][:, ::-1][:, :d]
    held = directions @ (construct @ directions)
    first = held if held @ held >= 0.5 and not is_block(channel) else directions[:, 0]
    first = first / np.linalg.norm(first)
    # A lone major factor that is linked to anything is the construct, whatever minor ones share.
    fixed = option.anchor is not None or (
        major.sum() == 1
        and first[0] ** 2 < 1 - _MOST_TILT
        and predictors.canonical(m, channel.basis, scorer[:, :1]).rank > 0
    )
    if fixed:
        first = construct
        lost = bool(real) and held @ held < 1 - _MOST_TILT
        d += option.latents is None and lost and (channel.exact or pairs.shares[0] > _MIN_SHARE)
    # Falling weights keep the further latents in order; equal ones would leave them to chance.
    rest = directions - np.outer(first, first @ directions)
    rest = np.linalg.svd(rest / np.arange(1, directions.shape[1] + 1))[0]
    directions = np.column_stack([first, rest[:, : d - 1]])
    if not real or option.anchor is not None:
        return Sharing(channel, directions, np.zeros(d))

    shared = np.maximum(((directions.T @ sharing) ** 2).sum(axis=1), 1 / n)
    angle = (strong.sum() > d and not fixed) / (n * shared)
    return Sharing(channel, directions, angle, _tilt(channel, directions, everything[:, 0]))


def _count(shares: Floats, sharing: Floats, construct: Floats, channel: ChannelFactors) -> int:
    """Count the shared directions that earn a latent: by their share, or by holding the construct.

    A block keeps every link that it has.
    """
    for d in range(1, len(shares)):
        material = shares[d] > _MIN_SHARE * (1 - shares[0])
        held = np.cumsum((construct @ np.linalg.qr(sharing)[0]) ** 2)
        if not (channel.exact or material or held[d - 1] < 0.5 <= held[d]):
            return d
    return max(len(shares), 1)


def _tilt(channel: ChannelFactors, directions: Floats, shared: Floats) -> float:
    """Return the share of the most shared direction, (k,), that the latents miss beyond chance.

    Had they followed it, that share of them would be private, and so error.
    """
    d = directions.shape[1]
    missed = shared - directions @ (shared @ directions)
    chance = (1 + channel.fit.noise @ channel.scorer[:, d:] ** 2).sum() / channel.basis.freedom
    return float(np.clip((missed @ missed - 2 * chance) / (shared @ shared), 0, _MOST_TILT))
