"""Turn a linear channel into a neural one that is ready to train."""

import torch
from torch import Tensor

from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.measurement.neural.autoencoder import LEAST_NOISE
from mc2vae_plugin.measurement.neural.channel import NeuralChannel
from mc2vae_plugin.measurement.neural.choices import Choice
from mc2vae_plugin.model.curves import N_BENDS, bend_basis
from mc2vae_plugin.model.linear_channel import LinearChannel, apply_rowwise, project
from mc2vae_plugin.spectrum import noise_edge

#: A factor is taken for a bend when curves in the latents explain this share of its score.
#: Both scores are noisy, so even a pure bend falls well short of 1; a real factor gives 0.
_BEND_SHARE = 0.1
#: Where one factor is a bend, weaker ones follow, and this share is enough for them.
_FURTHER_BEND_SHARE = 0.015
#: An image needs many linear factors to describe what a few nonlinear ones can.
_MOST_PRIVATE_IN_IMAGE = 6
_LEAST_PIXEL_NOISE = 0.05
_MOST_CURVES = 16


def new_channel(
    info: ChannelInfo,
    choice: Choice,
    n_latents: int,
    n_private: int,
    n_factors: int,
    n_covariates: int,
    generator: torch.Generator,
) -> NeuralChannel:
    """Return a channel of the chosen kind, with fresh networks and an empty guide."""
    kind, pair = (choice, None) if isinstance(choice, str) else ("custom", choice)
    sizes = (len(info.columns), n_latents, n_private, n_factors, n_covariates)
    return NeuralChannel(kind, *sizes, info.image_shape, pair=pair, generator=generator)


@torch.no_grad()
def start_channel(
    linear: LinearChannel,
    info: ChannelInfo,
    choice: Choice,
    x: Tensor,
    c: Tensor,
    generator: torch.Generator,
    keep_latents: bool = False,
) -> tuple[NeuralChannel, list[int]]:
    """Return the new channel, and which of the linear channel's latents it keeps.

    A linear fit spends extra factors on the bends of a curved decoder. They are left out of the
    code, since gradient descent would take thousands of steps to give them up.
    """
    d = linear.n_latents
    loadings = torch.cat([linear.loadings, linear.private_loadings], dim=1)
    centred = x - linear.offset - c @ linear.covariate_loadings
    # A column with no noise would get a boundless weight, and the least misfit there would count.
    least = _LEAST_PIXEL_NOISE if info.image_shape else LEAST_NOISE
    noise = linear.noise_variance().clamp_min(least)
    shift, gram = project(centred[~x.isnan().all(dim=1)], loadings, noise)
    scores = apply_rowwise(torch.linalg.inv(gram + _identity(gram)), shift)
    kept = [0]
    for j in range(1, d):
        if keep_latents or not _split_bends(scores[:, kept], scores[:, [j]])[1].shape[1]:
            kept.append(j)
    own, bent = (
        linear.private_loadings @ axes for axes in _split_bends(scores[:, kept], scores[:, d:])
    )
    strongest = torch.linalg.svd(own / noise.sqrt()[:, None], False).Vh
    k = min(own.shape[1], _MOST_PRIVATE_IN_IMAGE) if info.image_shape else own.shape[1]
    dropped = [j for j in range(d) if j not in kept]
    ordered = torch.cat([loadings[:, kept], own @ strongest.T, bent, loadings[:, dropped]], dim=1)

    channel = new_channel(info, choice, len(kept), k, ordered.shape[1], c.shape[1], generator)
    guide = {"loadings": ordered[:, : len(kept)], "private_loadings": ordered[:, len(kept) :]}
    channel.to(x.device).guide.load_state_dict(
        linear.state_dict() | guide | {"log_noise": noise.log()}
    )
    _copy_decoder(channel, ordered)
    return channel, kept


def _split_bends(latents: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
    """Return orthonormal axes among `factors`: those of their own, and bends of `latents`."""
    n, k = factors.shape
    if not k:
        return _identity(factors), _identity(factors)
    latents = (latents - latents.mean(dim=0)) / latents.std(dim=0).clamp_min(1e-12)
    line = torch.linalg.qr(torch.cat([latents.new_ones(n, 1), latents], dim=1)).Q
    curves, factors = (v - line @ (line.T @ v) for v in (_curves(latents, k), factors))
    whiten = torch.linalg.inv(
        torch.linalg.cholesky(factors.T @ factors + 1e-9 * _identity(factors))
    )
    _, correlations, directions = torch.linalg.svd(torch.linalg.qr(curves).Q.T @ factors @ whiten.T)
    by_chance = noise_edge(curves.shape[1], k, 0) / n  # the largest squared correlation
    shares = correlations**2 - 2 * by_chance
    count = int((shares > _FURTHER_BEND_SHARE).sum()) if shares[0] > _BEND_SHARE else 0
    axes = torch.linalg.qr(torch.linalg.solve(whiten, directions.T)).Q
    return axes[:, count:], axes[:, :count]


def _curves(latents: Tensor, count: int) -> Tensor:
    """Return nonlinear functions of each latent: splines, then waves if `count` needs more."""
    ranks = latents.argsort(dim=0).argsort(dim=0).to(latents.dtype) / len(latents)
    cycles = torch.arange(min(count, _MOST_CURVES), device=latents.device)[N_BENDS:] + 2
    return torch.cat(
        [bend_basis(latents), (torch.pi * ranks[..., None] * cycles).cos()], 2
    ).flatten(1)


def _copy_decoder(channel: NeuralChannel, loadings: Tensor) -> None:
    """Give the networks the linear decoder. The factors left out of the code become noise."""
    networks, d = channel.networks, channel.n_latents
    size, noise = d + channel.n_private, channel.guide.noise_variance()
    code = loadings[:, :size]
    networks.linear_decoder.weight.copy_(code.T / networks.linear_decoder.gain)
    left = noise + (loadings[:, size:] ** 2).sum(dim=1)
    networks.log_noise.copy_(
        (left.mean() if channel.image_shape else left).clamp_min(LEAST_NOISE).log()
    )
    gram = code.T @ (code / noise[:, None])
    private = gram[d:, d:]
    networks.coupling[0, :d, d:] = -torch.linalg.solve(private + _identity(private), gram[d:, :d]).T


def _identity(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)
