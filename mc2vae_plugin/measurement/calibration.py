"""From fitted channels to evidence about latents of zero mean and unit variance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import block_diag

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.messages import CohortMessages
from mc2vae_plugin.measurement.moments import EvidenceMoments, positive_definite
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.model.channel import ChannelModel
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.model.vae import MultiChannelVAE

#: No decoder is exactly right, so v is never trusted to better than this share of itself.
_LINEAR_DOUBT = 0.02
_NEURAL_DOUBT = 0.4
#: An image's latent stays mixed with its private factors by about this variance, unseen.
_IMAGE_DOUBT = 0.02
#: The latents start near unit variance, so a covariance beyond this has diverged.
_RUNAWAY = 1e6


@dataclass(frozen=True)
class Measurement:
    """Fitted channels, and their evidence about latents of zero mean and unit variance."""

    #: Its layer is the free covariance.
    model: MultiChannelVAE
    evidence: Evidence
    #: Every subject's messages, and those of the rows in `evidence`.
    messages: CohortMessages
    sample: CohortMessages
    notes: tuple[str, ...] = ()


@torch.no_grad()
def calibrate(
    cohort: Cohort, channels: Sequence[ChannelModel], error_sd: Floats | float = 0.0
) -> Measurement:
    """Gather the channels' evidence, and return it with copies of them on standard latents.

    `error_sd` is the sampling error of each latent's v, where that is known.
    """
    sizes, q = tuple(channel.n_latents for channel in channels), len(cohort.covariates)
    size, n, device = sum(sizes), len(cohort), channels[0].noise_variance().device
    layer = CausalLayer(sizes, q).requires_grad_(False)
    raw = CohortMessages.collect(MultiChannelVAE(channels, layer).on(device), cohort)
    mean, joint, precision = raw.fit_gaussian()
    if not np.abs(joint).max() < _RUNAWAY:
        raise InputError(
            f"{n} subjects, with their gaps, are too few for {size} latents. Ask "
            "for fewer with latents=, or leave out the channels with the most gaps."
        )
    # old = mean + root @ new. The roots are triangular, so the order inside a block is kept.
    roots = [np.linalg.cholesky(positive_definite(joint[b, b], 0.05)) for b in raw.blocks]
    root = block_diag(*roots)
    whiten = np.linalg.inv(root)

    cross = joint[size:, :size] @ whiten.T
    effects = np.linalg.lstsq(joint[size:, size:], cross, rcond=1e-9)[0]
    explained = effects.T @ cross
    total = np.linalg.inv(root.T @ precision[:size, :size] @ root)
    error = total - (whiten @ joint[:size, :size] @ whiten.T - explained)
    doubt = [_LINEAR_DOUBT if isinstance(ch, LinearChannel) else _NEURAL_DOUBT for ch in channels]
    unseen = [_IMAGE_DOUBT * bool(info.image_shape) for info in cohort.channels]
    misfit = np.repeat(doubt, sizes) * error.diagonal() + np.repeat(unseen, sizes)
    freedom = n - q - 1
    moments = EvidenceMoments(
        sizes,
        freedom,
        total * (n - 1) / freedom - error,
        error,
        np.hypot(error_sd * whiten.diagonal() ** 2, misfit),
        explained.diagonal().copy(),
    )

    standard = [
        channel.rescaled(*(torch.as_tensor(a, device=device) for a in (mean[block], scale)))
        for channel, block, scale in zip(channels, raw.blocks, roots, strict=True)
    ]
    model, intercept = MultiChannelVAE(standard, layer).on(device), -mean[size:] @ effects
    for parameter, value in (
        (model.covariate_mean, mean[size:]),
        (model.covariate_covariance, joint[size:, size:]),
        (layer.covariate_effects, effects),
        (layer.intercept, intercept),
        (layer.noise_root, np.linalg.cholesky(moments.plausible_covariance)),
    ):
        parameter.copy_(torch.as_tensor(value))

    messages = raw.rescaled(mean[:size], root)
    rows = slice(None, None, -(-n // SAMPLE_ROWS))
    sample = messages.take(rows)
    scores, c = sample.scores(), model.complete_covariates(sample.tensors(device)[1])
    residuals = scores - intercept - c.cpu().numpy() @ effects
    shapes = np.zeros(len(sizes), dtype=bool)
    design = cohort.design.take(rows)
    evidence = Evidence(moments, scores, residuals, np.ones(len(scores)), design, shapes)
    return Measurement(model, evidence, messages, sample)
