"""The latents' posterior under curved mechanisms, by straightening the curves for each subject."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.model.causal_layer import CausalLayer, Posterior
from mc2vae_plugin.model.channel import Message
from mc2vae_plugin.model.curves import bend_basis
from mc2vae_plugin.model.linear_channel import apply_rowwise

_ROUNDS = 3
_POINTS = 7


def follow_curves(layer: CausalLayer, evidence: Sequence[Message], c: Tensor) -> Posterior:
    """Return the posterior, refined where the layer bends.

    The layer's own posterior knows only covariances, so it learns nothing about a missing
    channel from a U-shaped cause. Here each curve is replaced by its best straight line over the
    subject's current posterior, what the line misses counts as noise, and that is repeated.
    """
    posterior = layer.posterior(evidence, c)
    for _ in range(_ROUNDS if layer.bends.any() else 0):
        weights, offset, missed = _straighten(layer, posterior, c)
        release = torch.eye(len(layer.weights)) - weights  # e = (I - A)' s - offset
        noise = layer.noise_root @ layer.noise_root.T + missed.diag_embed()
        gain = release @ torch.linalg.inv(noise)
        precision, pull = gain @ release.mT, apply_rowwise(gain, offset)
        for message, block in zip(evidence, layer.blocks(), strict=True):
            precision[:, block, block] += message.precision
            pull[:, block] += apply_rowwise(message.precision, message.score)
        cov = torch.linalg.inv(precision)
        posterior = Posterior(apply_rowwise(cov, pull), cov)
    return posterior


def _straighten(layer: CausalLayer, around: Posterior, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each subject's weights (n, D, D), offsets (n, D) and missed variances (n, D)."""
    z, share = map(torch.from_numpy, np.polynomial.hermite_e.hermegauss(_POINTS))
    share = share / share.sum()
    sd = around.cov.diagonal(dim1=1, dim2=2).clamp_min(1e-12).sqrt()[:, :, None]
    basis = bend_basis(around.mean[:, :, None] + sd * z)  # (n, D, points, bends)
    level = torch.einsum("q,niqb->nib", share, basis)
    rise = torch.einsum("q,niqb->nib", share * z, basis)
    rest = basis - level[:, :, None] - rise[:, :, None] * z[:, None]
    spread = torch.einsum("q,niqa,niqb->niab", share, rest, rest)
    squares = layer.bends[:, :, None] * layer.bends[:, None]  # (D, bends, bends, D)
    slope = rise / sd
    offset = torch.einsum("nib,ibj->nj", level - slope * around.mean[:, :, None], layer.bends)
    return (
        layer.weights + torch.einsum("nib,ibj->nij", slope, layer.bends),
        layer.intercept + c @ layer.covariate_effects + offset,
        torch.einsum("niab,iabj->nj", spread, squares),
    )
