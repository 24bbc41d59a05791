"""What a channel's own latents and private factors leave of its columns."""

from collections.abc import Iterator

import torch

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.model.vae import MultiChannelVAE


@torch.no_grad()
def unique_noise(model: MultiChannelVAE, batch: Batch) -> Iterator[Floats]:
    """Yield each channel's residuals, (n, p), with NaN in gaps."""
    xs, c = as_tensors(batch, model.covariate_mean.device)
    c = model.complete_covariates(c)
    for channel, x in zip(model.channels, xs, strict=True):
        score = channel.encode(x, c).score
        yield (x - channel.decode(score, channel.infer_private(x, score, c), c)).cpu().numpy()
