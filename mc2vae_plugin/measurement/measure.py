"""Fit the measurement model: every channel's encoder and decoder, under a free covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.evidence import CohortEvidence, as_tensors
from mc2vae_plugin.measurement.free_covariance import Gaussian
from mc2vae_plugin.measurement.linear_fit import fit_linear_channels
from mc2vae_plugin.measurement.moments import EvidenceMoments, positive_definite
from mc2vae_plugin.measurement.shape import odd_noise, selectively_absent, uneven_error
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
_SHAPE_ROWS = 10_000


@dataclass(frozen=True)
class Measurement:
    """Fitted channels, and their evidence about latents of zero mean and unit variance."""

    #: Its layer is the free covariance.
    model: MultiChannelVAE
    moments: EvidenceMoments
    evidence: CohortEvidence
    #: The evidence of at most `SAMPLE_ROWS` subjects, and its scores (NaN where absent).
    sample: CohortEvidence
    scores: Floats
    #: The channels that have a latent a column, and so are taken as exact.
    exact: tuple[str, ...] = ()
    #: The channels whose columns were found to be linear in their latents.
    straight: tuple[str, ...] = ()

    def keeps_shape(self, cohort: Cohort, m: int) -> bool:
        """Tell whether channel m is straight, with Gaussian error and harmless gaps."""
        info, channel = cohort.channels[m], self.model.channels[m]
        linear = info.keeps_shape and info.name in self.straight
        if not linear or not isinstance(channel, LinearChannel):
            return False
        scores, first = self.scores, self.sample.blocks[m].start
        if selectively_absent(scores, first):
            return False
        if uneven_error(self.sample.precisions[m], ~np.isnan(scores[:, first])):
            return False
        if info.name in self.exact:
            return True
        rows = slice(None, None, -(-len(cohort.sample) // _SHAPE_ROWS))
        xs, c = as_tensors(cohort.sample.take(rows), channel.offset.device)
        c = self.model.complete_covariates(c)
        return not odd_noise(channel, xs[m], c)


def measure(
    cohort: Cohort, latents: str | int | Mapping[str, int | str] = "auto", device: str = "cpu"
) -> Measurement:
    """Fit linear channels with the given number of latents, and gather their evidence."""
    fits = dict(zip(cohort.names, fit_linear_channels(cohort, latents, device), strict=True))
    error_sd = np.concatenate([fit.error_sd for fit in fits.values()])
    return replace(
        calibrate(cohort, [fit.channel for fit in fits.values()], error_sd),
        exact=tuple(name for name, fit in fits.items() if fit.exact),
        straight=tuple(name for name, fit in fits.items() if fit.straight),
    )


@torch.no_grad()
def calibrate(
    cohort: Cohort, channels: Sequence[ChannelModel], error_sd: Floats | float = 0.0
) -> Measurement:
    """Gather the channels' evidence, and rescale the channels in place to standard latents.

    `error_sd` is the sampling error of each latent's v, where that is known.
    """
    sizes, q = tuple(channel.n_latents for channel in channels), len(cohort.covariates)
    layer = CausalLayer(sizes, q).requires_grad_(False)
    model, device = MultiChannelVAE(channels, layer), channels[0].noise_variance().device
    if device.type != "cpu":
        model.to(device)
    evidence = CohortEvidence.collect(model, cohort)
    gaussian = evidence.fit_gaussian()
    if not np.abs(gaussian.covariance).max() < _RUNAWAY:
        raise InputError(
            f"{len(cohort)} subjects, with their gaps, are too few for {sum(sizes)} latents. Ask "
            "for fewer with latents=, or leave out the channels with the most gaps."
        )
    size, n = sum(sizes), len(cohort)
    root = _standardise(model, evidence, gaussian)
    whiten, (mean, joint, precision) = np.linalg.inv(root), gaussian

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
    for parameter, value in (
        (model.covariate_mean, mean[size:]),
        (model.covariate_covariance, joint[size:, size:]),
        (layer.covariate_effects, effects),
        (layer.intercept, -mean[size:] @ effects),
        (layer.noise_root, np.linalg.cholesky(moments.plausible_covariance)),
    ):
        parameter.copy_(torch.as_tensor(value))
    sample = evidence.take(slice(None, None, -(-n // SAMPLE_ROWS)))
    return Measurement(model, moments, evidence, sample, sample.scores())


def _standardise(model: MultiChannelVAE, evidence: CohortEvidence, gaussian: Gaussian) -> Floats:
    """Move channels and evidence to standard latents, in place: `old = mean + root @ new`.

    Returns the root. It is triangular, so that the order inside a block is kept.
    """
    size = evidence.blocks[-1].stop
    root = np.zeros((size, size))
    for m, (channel, block) in enumerate(zip(model.channels, evidence.blocks, strict=True)):
        mean = gaussian.mean[block]
        scale = np.linalg.cholesky(positive_definite(gaussian.covariance[block, block], 0.05))
        root[block, block] = scale
        evidence.values[:, block] = (evidence.values[:, block] - mean) @ np.linalg.inv(scale).T
        evidence.precisions[m] = scale.T @ evidence.precisions[m] @ scale
        channel.rescale_latents(*map(model.covariate_mean.new_tensor, (mean, scale)))
    return root
