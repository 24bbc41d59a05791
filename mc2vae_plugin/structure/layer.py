"""Replace the free covariance by the causal layer of the graph found."""

import numpy as np
import torch

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.model.causal_layer import CausalLayer, settle
from mc2vae_plugin.structure.estimate import GraphEstimate
from mc2vae_plugin.structure.findings import Curves

_TRIAL_SUBJECTS = 1000


def linear_layer(measurement: Measurement, member: Member) -> CausalLayer:
    """Return the best linear layer that follows a graph over the channels."""
    estimate = GraphEstimate(measurement.evidence.moments, member)
    return _layer(measurement.model.layer, estimate.weights, estimate.noise, curved=False)


def curved_layer(measurement: Measurement, member: Member, curves: Curves) -> CausalLayer | None:
    """Return the layer with these curves, or None if running it inflates the latents."""
    model, free = measurement.model, measurement.model.layer
    estimate = GraphEstimate(curves.straightened, member)
    layer = _layer(free, estimate.weights + curves.weights, estimate.noise, curved=True)
    layer.bends.copy_(torch.as_tensor(curves.bends))
    layer.curve_mean.copy_(torch.cat([free.intercept[None], free.covariate_effects]))
    layer.curve_covariance.copy_(free.noise_root @ free.noise_root.T)
    scores = measurement.evidence.scores
    c = model.complete_covariates(measurement.sample.tensors(free.weights.device)[1])
    if np.isnan(scores).any():
        means = measurement.sample.posterior_means(model)
        scores = np.where(np.isnan(scores), means, scores)
    s, design = c.new_tensor(scores), torch.cat([c.new_ones(len(c), 1), c], dim=1)
    # Error in a score shifts a curve's mean by as much as one more dose of the same error does.
    sd = c.new_tensor(measurement.evidence.moments.error.diagonal().clip(min=0) ** 0.5)
    blurred = (layer.mechanism(s + sd, c) + layer.mechanism(s - sd, c)) / 2
    leftover = torch.linalg.pinv(design) @ (s - 2 * layer.mechanism(s, c) + blurred)
    layer.intercept.add_(leftover[0])
    layer.covariate_effects.add_(leftover[1:])
    c = c[:_TRIAL_SUBJECTS]
    normals = np.random.default_rng(0).standard_normal((len(c), s.shape[1]))
    noise = c.new_tensor(normals) @ layer.noise_root.T
    trial = settle(lambda s: layer.mechanism(s, c) + noise, noise)
    return layer if trial.std(dim=0).max() < 2 else None


def _layer(free: CausalLayer, weights: Floats, noise: Floats, curved: bool) -> CausalLayer:
    layer = CausalLayer(free.sizes, len(free.covariate_effects), curved)
    layer.requires_grad_(False).to(free.weights.device)
    layer.weights.copy_(torch.as_tensor(weights))
    root = np.linalg.cholesky(noise + 1e-10 * np.eye(len(noise)))
    layer.noise_root.copy_(torch.as_tensor(root))
    # The free layer holds the covariates' total effects; these are the direct ones.
    layer.covariate_effects.copy_(free.covariate_effects - free.covariate_effects @ layer.weights)
    layer.intercept.copy_(free.intercept - free.intercept @ layer.weights)
    return layer
