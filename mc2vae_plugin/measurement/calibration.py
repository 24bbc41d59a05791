"""From fitted channels to evidence about latents of zero mean and unit variance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import block_diag

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.free_covariance import Gaussian
from mc2vae_plugin.measurement.leaks import Leak, Leakage
from mc2vae_plugin.measurement.messages import CohortMessages
from mc2vae_plugin.measurement.moments import EvidenceMoments, positive_definite
from mc2vae_plugin.measurement.weights import robustness_weights, row_weights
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
#: A subject who weighs less than this is listed as odd.
_ODD = 0.5


@dataclass(frozen=True)
class Measurement:
    """Fitted channels, and their evidence about latents of zero mean and unit variance."""

    #: Its layer is the free covariance.
    model: MultiChannelVAE
    evidence: Evidence
    #: Every subject's messages, and those of the rows in `evidence`.
    messages: CohortMessages
    sample: CohortMessages
    #: Each subject's robustness weight: 1, or less for the odd ones.
    robustness: Floats
    #: What frees the scores of the cross-loadings: (D, D).
    unmix: Floats
    leaks: tuple[Leak, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def odd_subjects(self) -> tuple[Ints, Floats]:
        """The row positions of the subjects who weigh under a half, and their weights."""
        rows = np.flatnonzero(self.robustness < _ODD)
        return rows, self.robustness[rows]


@torch.no_grad()
def calibrate(
    cohort: Cohort,
    channels: Sequence[ChannelModel],
    error_sd: Floats | float = 0.0,
    leakage: Leakage | None = None,
    robustness: Floats | None = None,
) -> Measurement:
    """Gather the channels' evidence, and return it with copies of them on standard latents.

    `error_sd` is the sampling error of each latent's v, where that is known. Without
    `robustness` weights, the odd subjects are found from these channels' scores.
    """
    sizes, q = tuple(channel.n_latents for channel in channels), len(cohort.covariates)
    size, n, device = sum(sizes), len(cohort), channels[0].noise_variance().device
    layer = CausalLayer(sizes, q).requires_grad_(False)
    raw = CohortMessages.collect(MultiChannelVAE(channels, layer).on(device), cohort)
    (mean, joint, precision), robustness = _weighted_gaussian(cohort, raw, robustness)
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
    count = float(row_weights(cohort.design, robustness).sum())
    freedom = count * (1 - cohort.design.absorbed) - q - 1
    total *= (count - 1) / freedom
    covariance, unmix = total - error, np.eye(size)
    if leakage:
        # Undoing the cross-loadings keeps the scores' error independent of the latents.
        unmix = whiten @ np.linalg.inv(np.eye(size) + leakage.mixing) @ root
        covariance = covariance - whiten @ leakage.covariance @ whiten.T
        error = unmix @ total @ unmix.T - covariance
    error_sd = np.hypot(error_sd * whiten.diagonal() ** 2, misfit)
    moments = EvidenceMoments(
        sizes, freedom, covariance, error, error_sd, explained.diagonal().copy()
    )

    standard = [
        channel.rescaled(*(torch.as_tensor(a, device=device) for a in (mean[block], scale)))
        for channel, block, scale in zip(channels, raw.blocks, roots, strict=True)
    ]
    model = MultiChannelVAE(standard, layer).on(device)
    for parameter, value in (
        (model.covariate_mean, mean[size:]),
        (model.covariate_covariance, joint[size:, size:]),
        (layer.covariate_effects, effects),
        (layer.intercept, -mean[size:] @ effects),
        (layer.noise_root, np.linalg.cholesky(moments.plausible_covariance)),
    ):
        parameter.copy_(torch.as_tensor(value))

    messages = raw.rescaled(mean[:size], root)
    evidence, sample = _sample_evidence(cohort, model, moments, messages, robustness, unmix)
    leaks = leakage.leaks if leakage else ()
    return Measurement(model, evidence, messages, sample, robustness, unmix, leaks)


def _weighted_gaussian(
    cohort: Cohort, messages: CohortMessages, robustness: Floats | None
) -> tuple[Gaussian, Floats]:
    """Return the latents' and covariates' distribution, and the robustness weights behind it."""
    if robustness is not None:
        return messages.fit_gaussian(row_weights(cohort.design, robustness)), robustness
    everyone = messages.fit_gaussian(row_weights(cohort.design, np.ones(len(cohort))))
    sizes = [block.stop - block.start for block in messages.blocks]
    continuous = np.repeat([not info.discrete for info in cohort.channels], sizes)
    robustness = robustness_weights(messages, everyone, continuous)
    if robustness.min() < 1:
        return _weighted_gaussian(cohort, messages, robustness)
    return everyone, robustness


def _sample_evidence(
    cohort: Cohort,
    model: MultiChannelVAE,
    moments: EvidenceMoments,
    messages: CohortMessages,
    robustness: Floats,
    unmix: Floats,
) -> tuple[Evidence, CohortMessages]:
    """Return the evidence and the messages of a sample of rows. No channel keeps its shape."""
    rows: Ints | slice = slice(None)
    if len(cohort) > SAMPLE_ROWS:  # every k-th row could miss a whole arm, or every pair in a group
        rows = np.sort(np.random.default_rng(0).choice(len(cohort), SAMPLE_ROWS, replace=False))
    sample, design = messages.take(rows), cohort.design.take(rows)
    scores, residuals = corrected_scores(model, sample, robustness[rows], unmix)
    weights = robustness[rows] * (1 if design.weight is None else design.weight)
    shapes = np.zeros(len(moments.sizes), dtype=bool)
    return Evidence(moments, scores, residuals, weights, design, shapes), sample


def corrected_scores(
    model: MultiChannelVAE, messages: CohortMessages, robustness: Floats, unmix: Floats
) -> tuple[Floats, Floats]:
    """Return `Evidence.scores` and `Evidence.residuals` for the subjects of these messages."""
    scores, c = messages.scores(), messages.tensors(model.covariate_mean.device)[1]
    # Even at a small weight, an odd subject's powers would dominate any test of shape.
    scores[robustness < _ODD] = np.nan
    expected = model.layer.intercept + model.complete_covariates(c) @ model.layer.covariate_effects
    residuals = scores - expected.cpu().numpy()
    correction = np.nan_to_num(residuals) @ (unmix - np.eye(len(unmix))).T
    return scores + correction, residuals + correction
