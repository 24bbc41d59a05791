"""What each channel alone says of the subjects' latents."""

import numpy as np
import torch

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.model.vae import MultiChannelVAE


@torch.no_grad()
def latent_scores(model: MultiChannelVAE, sample: Batch) -> tuple[Floats, Floats, Floats]:
    """Return the scores and their errors' variances, (n, D), NaN if absent, and the covariates."""
    xs, c = as_tensors(sample, "cpu")
    scores, errors = [], []
    for score, precision in model.evidence(xs, c):
        floored = precision + (1e-9 + 1e-13 * precision.max()) * torch.eye(score.shape[1])
        error = torch.linalg.inv(floored).diagonal(dim1=1, dim2=2).expand_as(score).numpy()
        useless = (error > 1e3).any(axis=1, keepdims=True)
        scores.append(np.where(useless, np.nan, score.numpy()))
        errors.append(np.where(useless, np.nan, error))
    return np.hstack(scores), np.hstack(errors), model.complete_covariates(c).numpy()
