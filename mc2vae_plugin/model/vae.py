"""MC²VAE: an encoder and a decoder a channel around one causal layer, with one ELBO."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mc2vae_plugin.model.causal_layer import CausalLayer, Posterior
from mc2vae_plugin.model.channel import ChannelModel, Message


class MultiChannelVAE(nn.Module):
    """Channels are addressed by position. `xs[m]` is (n, p_m) and `c` is (n, q); NaN is a gap."""

    covariate_mean: Tensor
    covariate_covariance: Tensor

    def __init__(self, channels: Sequence[ChannelModel], layer: CausalLayer) -> None:
        super().__init__()
        self.channels = list(channels)
        self.channel_modules = nn.ModuleList(channels)
        self.layer = layer
        q = len(layer.covariate_effects)
        self.register_buffer("covariate_mean", torch.zeros(q, dtype=torch.float64))
        self.register_buffer("covariate_covariance", torch.eye(q, dtype=torch.float64))

    def on(self, device: torch.device) -> "MultiChannelVAE":
        """Move to `device`. On the CPU this skips torch's walk over every parameter."""
        return self if device.type == "cpu" else self.to(device)

    def with_layer(self, layer: CausalLayer) -> "MultiChannelVAE":
        """Return the model of the same channels around another layer."""
        model = MultiChannelVAE(self.channels, layer)
        model.covariate_mean = self.covariate_mean
        model.covariate_covariance = self.covariate_covariance
        return model

    def complete_covariates(self, c: Tensor) -> Tensor:
        """Replace gaps in `c` by their expectation given the subject's other covariates."""
        gaps = c.isnan()
        if not gaps.any():
            return c
        mean, covariance = (
            self.covariate_mean.cpu().numpy(),
            self.covariate_covariance.cpu().numpy(),
        )
        precision = np.linalg.inv(covariance + 1e-9 * np.eye(len(mean)))
        rows = gaps.any(dim=1).nonzero()[:, 0]
        values = c[rows].cpu().numpy()
        absent = np.isnan(values)
        pulls = np.where(absent, 0, values - mean) @ precision
        patterns = defaultdict(list)
        for row, pattern in enumerate(absent):
            patterns[pattern.tobytes()].append(row)
        for alike in patterns.values():
            columns = np.flatnonzero(absent[alike[0]])
            cells, known = np.ix_(np.array(alike), columns), precision[np.ix_(columns, columns)]
            values[cells] = mean[columns] - np.linalg.solve(known, pulls[cells].T).T
        return c.index_put((rows,), c.new_tensor(values))

    def evidence(self, xs: Sequence[Tensor], c: Tensor) -> list[Message]:
        """Run each channel's encoder on that channel alone."""
        c = self.complete_covariates(c)
        return [channel.encode(x, c) for channel, x in zip(self.channels, xs, strict=True)]

    def posterior(self, xs: Sequence[Tensor], c: Tensor) -> Posterior:
        """Return the joint posterior of all causal latents."""
        c = self.complete_covariates(c)
        return self.layer.posterior(self.evidence(xs, c), c)

    def elbo(self, xs: Sequence[Tensor], c: Tensor) -> Tensor:
        """Return each subject's `sum_m E[log p(x_m | s_m, c)] - KL(q(s) || p(s | c))`, (n,)."""
        c = self.complete_covariates(c)
        posterior = self.posterior(xs, c)
        bound = -self.layer.divergence(posterior, c)
        for channel, x, block in zip(self.channels, xs, self.layer.blocks(), strict=True):
            mean, cov = posterior.mean[:, block], posterior.cov[:, block, block]
            bound = bound + channel.expected_log_likelihood(x, c, mean, cov)
        return bound
