"""Fit the measurement model: every channel's encoder and decoder, under a free covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import block_diag

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.fitting.evidence import CohortEvidence
from mc2vae_plugin.fitting.linear_fit import fit_linear_channels
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.model.channel import ChannelModel, Evidence
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.structure.moments import EvidenceMoments, positive_definite

#: No decoder is exactly right, so v is never trusted to better than this share of itself.
_ERROR_DOUBT = 0.02


@dataclass(frozen=True)
class Measurement:
    """Fitted channels, and their evidence about latents of zero mean and unit variance."""

    #: Its layer is the free covariance.
    model: MultiChannelVAE
    moments: EvidenceMoments
    evidence: CohortEvidence
    #: The evidence t of every subject, (n, D), NaN where the channel is absent.
    scores: Floats
    #: The channels that have a latent a column, and so are taken as exact.
    exact: tuple[str, ...] = ()


def measure(
    cohort: Cohort, latents: str | int | Mapping[str, int | str] = "auto", device: str = "cpu"
) -> Measurement:
    """Fit linear channels with the given number of latents, and gather their evidence."""
    decoders = fit_linear_channels(cohort, latents, device)
    exact = tuple(name for name, fit in zip(cohort.names, decoders, strict=True) if fit.exact)
    error_sd = np.concatenate([decoder.error_sd for decoder in decoders])
    return calibrate(
        cohort, [decoder.channel for decoder in decoders], error_sd, [0.0] * len(decoders), exact
    )


@torch.no_grad()
def calibrate(
    cohort: Cohort,
    channels: Sequence[ChannelModel],
    error_sd: Floats,
    doubt: Sequence[float],
    exact: tuple[str, ...],
) -> Measurement:
    """Gather the channels' evidence, and rescale the channels in place to standard latents."""
    sizes, q = tuple(channel.n_latents for channel in channels), len(cohort.covariates)
    layer = CausalLayer(sizes, q).requires_grad_(False)
    device = channels[0].noise_variance().device
    model = MultiChannelVAE(channels, layer).to(device)
    evidence = CohortEvidence.collect(model, cohort)
    (mean, joint, precision), readings = evidence.fit_gaussian()
    size, n = sum(sizes), len(cohort)

    # s = mean + root @ standard, with a triangular root, so that a block's order is kept
    roots = [np.linalg.cholesky(positive_definite(joint[b, b], 0.05)) for b in layer.blocks()]
    root = block_diag(*roots)
    whiten = np.linalg.inv(root)
    for m, (channel, block) in enumerate(zip(channels, layer.blocks(), strict=True)):
        shift, scale, unscale = (
            torch.as_tensor(part, device=device)
            for part in (mean[block], roots[m], whiten[block, block])
        )
        channel.rescale_latents(shift, scale)
        score, weight = evidence.messages[m]
        evidence.messages[m] = Evidence((score - shift) @ unscale.T, scale.T @ weight @ scale)

    cross = joint[size:, :size] @ whiten.T
    effects = np.linalg.lstsq(joint[size:, size:], cross, rcond=1e-9)[0]
    explained = effects.T @ cross
    covariance = whiten @ joint[:size, :size] @ whiten.T - explained
    total = np.linalg.inv(root.T @ precision[:size, :size] @ root)
    error = total - covariance
    freedom = n - q - 1
    error_sd = np.hypot(
        error_sd * whiten.diagonal() ** 2,
        np.repeat(np.maximum(doubt, _ERROR_DOUBT), sizes) * error.diagonal(),
    )
    moments = EvidenceMoments(
        sizes,
        freedom,
        total * (n - 1) / freedom - error,
        error,
        error_sd * np.repeat([name not in exact for name in cohort.names], sizes),
        explained.diagonal().copy(),
    )
    for parameter, value in (
        (model.covariate_mean, mean[size:]),
        (model.covariate_covariance, joint[size:, size:]),
        (layer.covariate_effects, effects),
        (layer.intercept, -mean[size:] @ effects),
        (layer.noise_root, np.linalg.cholesky(moments.plausible_covariance())),
    ):
        parameter.copy_(torch.as_tensor(value))
    scores = readings[:, :size]
    scores -= mean[:size]
    for block in layer.blocks():  # block by block, as a NaN would spread through the zeros
        scores[:, block] = scores[:, block] @ whiten[block, block].T
    return Measurement(model, moments, evidence, scores, exact)
