"""MC²VAE: an encoder and a decoder a channel around one causal layer, with one ELBO."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mc2vae_plugin.model.causal_layer import CausalLayer, Posterior
from mc2vae_plugin.model.channel import ChannelModel, Evidence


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

    def complete_covariates(self, c: Tensor) -> Tensor:
        """Replace gaps in `c` by their expectation given the subject's other covariates."""
        gaps = c.isnan()
        rows = gaps.any(dim=1)
        if not rows.any():
            return c
        seen = (~gaps[rows]).to(c.dtype)
        known = self.covariate_covariance * seen[:, :, None] * seen[:, None, :]
        known = known + torch.diag_embed(1 - seen + 1e-9)
        pull = torch.linalg.solve(known, (c[rows] - self.covariate_mean).nan_to_num())
        expected = self.covariate_mean + pull @ self.covariate_covariance
        return c.index_put((rows,), torch.where(gaps[rows], expected, c[rows]))

    def evidence(self, xs: Sequence[Tensor], c: Tensor) -> list[Evidence]:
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
