"""Run the causal layer forwards: from noise and covariates to latents."""

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.model.vae import MultiChannelVAE


def links_of(layer: CausalLayer) -> Tensor:
    """Return `[i, j]`: whether latent i enters latent j's mechanism."""
    straight = layer.weights.ne(0)
    return straight | layer.bends.ne(0).any(dim=1) if layer.curved else straight


def draw_exogenous(model: MultiChannelVAE, normals: Tensor) -> tuple[Tensor, Tensor]:
    """Turn standard normals (n, D + q) into the layer's noise (n, D) and covariates (n, q)."""
    noise, rest = normals.tensor_split([len(model.layer.intercept)], dim=1)
    c = model.covariate_mean + rest @ matrix_root(model.covariate_covariance).T
    return noise @ model.layer.noise_root.detach().T, c


def latent_scale(model: MultiChannelVAE) -> tuple[Tensor, Tensor]:
    """Return the latents' mean and standard deviation in the population, each (D,)."""
    mean, cov = model.layer.prior(model.covariate_mean[None])
    moved, _ = model.layer.prior(model.covariate_mean + matrix_root(model.covariate_covariance).T)
    explained = ((moved - mean) ** 2).sum(dim=0)
    return mean[0].detach(), (cov.diagonal() + explained).sqrt().detach()


@torch.no_grad()
def latents_at(model: MultiChannelVAE, channel: int, scale: ChannelScale, value: object) -> Floats:
    """Return a one-column channel's latents, in standard deviations, at one of its values."""
    working, block = scale.apply(scale.cells_with(value))[0], model.layer.blocks()[channel]
    score = model.channels[channel].encode(torch.tensor(working)[None], model.covariate_mean[None])
    centre, sd = latent_scale(model)
    return np.asarray((score.score[0] - centre[block]) / sd[block])


def refuse_merged_levels(model: MultiChannelVAE, channel: int, scale: ChannelScale) -> None:
    """Raise if a category has too few latents for each of its levels to have its own."""
    name, needed = scale.info.name, len(scale.info.columns)
    if needed > model.layer.sizes[channel]:
        raise InputError(
            f"The levels of {name!r} were fitted with fewer latents than tell them all apart. Fit "
            f"again with latents={{{name!r}: {needed}}}, or declare it randomised."
        )


def balanced_normals(count: int, width: int) -> Tensor:
    """Return fixed standard normals in mirrored pairs, with exactly the identity as covariance.

    Averages over them are exact for linear and quadratic functions. There are at least `count`.
    """
    half = np.random.default_rng(0).standard_normal((max(count // 2, 2 * width), width))
    half = np.linalg.qr(half)[0] * np.sqrt(len(half))
    return torch.from_numpy(np.vstack([half, -half]))


def matrix_root(covariance: Tensor) -> Tensor:
    """Return `R` with `R R' = covariance`, which may be singular."""
    values, vectors = torch.linalg.eigh(covariance)
    root: Tensor = vectors * values.clamp_min(0).sqrt()
    return root
