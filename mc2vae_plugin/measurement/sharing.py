"""What each channel shares with the others, and in how many dimensions.

The answer for a channel is a set of *instruments*: combinations of the other channels' scores
that predict its causal latents. They know nothing of its private factors or its noise.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import chdtrc
from torch import Tensor

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.measurement.channel_factors import ChannelFactors
from mc2vae_plugin.model.curves import bend_basis

#: The most latents that a channel gets unasked.
MAX_LATENTS = 8
#: A further latent must share this much of what the first leaves unshared: in a large study
#: every questionnaire item shares a trace with some other channel.
_MIN_SHARE = 0.15
#: With this many columns and one factor, a channel has nothing to learn from instruments.
_SELF_SUFFICIENT = 7
#: The chance of any false link in a study. One turns both channels' latents towards each other.
_LINK_ALPHA = 0.005
_RANK_ALPHA = 1e-4
#: Components kept in all, as their Gram matrix is formed. Factors are always kept.
_MAX_COMPONENTS = 3000


def find_instruments(
    channels: Sequence[ChannelFactors], n: int, wanted: Sequence[int | None]
) -> list[Tensor]:
    """Return each channel's instruments, (its subjects, r), most shared first.

    r is at most `wanted[m]`, and zero for a channel that shares nothing or needs none.
    """
    scores, present, parts = _gather(channels, n)
    gram, together = ((part.T @ part).double().cpu().numpy() for part in (scores, present))
    surprise = _link_p_values(gram, parts, together)
    instruments = []
    for m, channel in enumerate(channels):
        design = channel.design
        own, others = _linked_components(surprise, parts, m, design.freedom)
        if len(own) == 1 and len(channel.fit.noise) >= _SELF_SUFFICIENT:
            instruments.append(channel.residual[:, :0])
            continue
        rows = design.select(scores[:, np.concatenate([own, others])]).double()
        cov = np.atleast_2d(rows.T.cov(correction=0).cpu().numpy())
        shares, own_weights, weights = _canonical(cov, len(own))
        rank = _rank(shares, design.freedom, len(own), len(others), wanted[m])
        found = rows[:, len(own) :] @ rows.new_tensor(weights[:, :rank])
        if rank > 1 and wanted[m] is None:
            variates = rows[:, : len(own)] @ rows.new_tensor(own_weights[:, :rank])
            found = found[
                :, _drop_nonlinear_copies(variates, found, design.matrix, (len(own), len(others)))
            ]
        instruments.append(found)
    return instruments


def _gather(channels: Sequence[ChannelFactors], n: int) -> tuple[Tensor, Tensor, Ints]:
    """Return all components (n, K), who has each channel (n, M), and each component's part.

    Part 2m holds channel m's factors, and part 2m + 1 what they leave. Absent subjects hold
    zeros, which add nothing to a product.
    """
    blocks, parts = [], []
    present = channels[0].components.new_ones(n, len(channels))
    for m, channel in enumerate(channels):
        k = channel.fit.loadings.shape[1]
        block = channel.components[:, : max(k, _MAX_COMPONENTS // len(channels))]
        if (rows := channel.design.rows) is not None:
            block = block.new_zeros(n, block.shape[1]).index_put((rows,), block)
            present[:, m] = rows
        blocks.append(block)
        parts.append(2 * m + (np.arange(block.shape[1]) >= k))
    return torch.cat(blocks, dim=1), present, np.concatenate(parts)


def _link_p_values(gram: Floats, parts: Ints, together: Floats) -> Floats:
    """Test every two parts of different channels for any correlation: (2M, 2M) p-values."""
    member = (parts[:, None] == np.arange(2 * len(together))).astype(float)
    overlap = np.maximum(together, 1).repeat(2, axis=0).repeat(2, axis=1)
    sizes = member.sum(axis=0)
    statistic = member.T @ gram**2 @ member / overlap
    p_values = chdtrc(np.maximum(np.outer(sizes, sizes), 1), statistic)
    channel = np.arange(len(sizes)) // 2
    # Ties at zero would be broken by the channels' order, so the statistic breaks them.
    return np.where(channel[:, None] == channel, 1.0, p_values - 1e-300 * statistic)


def _linked_components(p_values: Floats, parts: Ints, m: int, n: int) -> tuple[Ints, Ints]:
    """Return channel m's components that take part in sharing, and those they are linked to."""
    level = _LINK_ALPHA / math.comb(len(p_values) // 2, 2)
    # Factors are where sharing is expected; links elsewhere need firmer evidence.
    levels = level * np.outer([1, 0.01], np.tile([1, 0.01], len(p_values) // 2))
    mine = p_values[2 * m : 2 * m + 2]
    linked = mine < levels
    own = np.flatnonzero((parts == 2 * m) | ((parts == 2 * m + 1) & linked[1].any()))
    ranked = np.argsort(mine.min(axis=0))
    ranked = ranked[linked[:, ranked].any(axis=0)]
    sizes = np.bincount(parts, minlength=len(p_values))[ranked]
    affordable = np.zeros(len(p_values), dtype=bool)
    affordable[ranked[np.cumsum(sizes) - sizes < min(n / 10, 100)]] = True
    return own, np.flatnonzero(affordable[parts])


def _canonical(cov: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Return the squared canonical correlations, and both sides' weights, across `size`."""
    if size == len(cov):
        return np.zeros(0), np.zeros((size, 0)), np.zeros((0, 0))
    cov = cov + 1e-7 * np.eye(len(cov))
    left = np.linalg.inv(np.linalg.cholesky(cov[:size, :size]))
    right = np.linalg.inv(np.linalg.cholesky(cov[size:, size:]))
    u, correlations, vt = np.linalg.svd(left @ cov[:size, size:] @ right.T, full_matrices=False)
    return np.minimum(correlations**2, 1 - 1e-9), left.T @ u, right.T @ vt.T


def _rank(shares: Floats, n: int, own: int, others: int, wanted: int | None) -> int:
    """Count the canonical correlations that are real (Bartlett's test) and material."""
    for rank in range(1, min(len(shares), wanted or MAX_LATENTS)):
        statistic = -(n - (own + others + 1) / 2) * np.log1p(-shares[rank:]).sum()
        chance = _chance(own - rank, others - rank) / n
        real = chdtrc((own - rank) * (others - rank), statistic) < _RANK_ALPHA
        if not real or (wanted is None and shares[rank] < _MIN_SHARE * (1 - shares[0]) + chance):
            return rank
    return min(len(shares), wanted or MAX_LATENTS)


def _drop_nonlinear_copies(
    variates: Tensor, instruments: Tensor, design: Tensor, sizes: tuple[int, int]
) -> list[int]:
    """Return the shared directions that are latents in their own right.

    Two things mimic one. Subjects who are noisy in every channel at once inflate chance
    correlation. And columns that bend, such as squares of the latent, share their bends too.
    """
    kept = [0]
    for j in range(1, variates.shape[1]):
        products = variates[:, j] * instruments[:, j]
        if products.sum() ** 2 < _chance(sizes[0] - j, sizes[1] - j) * products.square().sum():
            continue
        earlier = variates[:, kept]
        # The variates lack the covariates' part, which a bend multiplies with the rest.
        slanted = (earlier[:, :, None] * design[:, None]).flatten(1)
        basis = torch.cat([slanted, bend_basis(earlier).flatten(1)], dim=1)
        basis = basis - basis.mean(dim=0)
        slopes = torch.linalg.pinv(basis.T @ basis, hermitian=True) @ (basis.T @ variates[:, j])
        if (basis @ slopes) @ instruments[:, j] < 0.3 * products.sum():
            kept.append(j)
    return kept


def _chance(own: int, others: int) -> float:
    """Return n times the largest squared canonical correlation of unrelated sets, or a bit more."""
    return (math.sqrt(own) + math.sqrt(others) + 1) ** 2
