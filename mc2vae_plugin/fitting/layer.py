"""Replace the free covariance by the causal layer of the graph found, and infer the latents."""

import numpy as np
import torch

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.fitting.measure import Measurement
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.structure.estimate import estimate_dag
from mc2vae_plugin.structure.spline_features import Mechanisms

_CELLS_AT_ONCE = 4_000_000


def linear_layer(measurement: Measurement, dag: Bools) -> CausalLayer:
    """Return the best linear layer that follows a DAG over the channels."""
    estimate = estimate_dag(measurement.moments, dag)
    return _layer(measurement.model.layer, estimate.weights, estimate.noise, curved=False)


def curved_layer(measurement: Measurement, mechanisms: Mechanisms, rows: slice) -> CausalLayer:
    """Return the layer of these mechanisms, with their noise centred on the given subjects."""
    model, free = measurement.model, measurement.model.layer
    layer = _layer(free, mechanisms.weights, mechanisms.noise, curved=True)
    layer.bends.copy_(torch.as_tensor(mechanisms.bends))
    layer.curve_mean.copy_(torch.cat([free.intercept[None], free.covariate_effects]))
    layer.curve_covariance.copy_(free.noise_root @ free.noise_root.T)
    scores = measurement.scores[rows]
    if np.isnan(scores).any():
        scores = np.where(np.isnan(scores), posterior_means(measurement)[rows], scores)
    c = model.complete_covariates(measurement.evidence.covariates[rows])
    s, design = c.new_tensor(scores), torch.cat([c.new_ones(len(c), 1), c], dim=1)
    leftover = torch.linalg.pinv(design) @ (s - layer.mechanism(s, c))
    layer.intercept.add_(leftover[0])
    layer.covariate_effects.add_(leftover[1:])
    return layer


def posterior_means(measurement: Measurement) -> Floats:
    """Return every subject's latents under the model's present layer, in bounded memory."""
    model, evidence = measurement.model, measurement.evidence
    n, size = measurement.scores.shape
    shared = all(len(message.precision) == 1 for message in evidence.messages)
    step = max(_CELLS_AT_ONCE // (size if shared else size**2), 1)
    means = np.empty((n, size))
    for start in range(0, n, step):
        part = evidence.take(slice(start, start + step))
        posterior = model.layer.posterior(part.messages, model.complete_covariates(part.covariates))
        means[start : start + step] = posterior.mean.cpu().numpy()
    return means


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
