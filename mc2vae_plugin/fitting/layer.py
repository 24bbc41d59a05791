"""Replace the free covariance by the causal layer of the graph found."""

import numpy as np
import torch

from mc2vae_plugin.fitting.measure import Measurement
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.structure.estimate import estimate_dag
from mc2vae_plugin.structure.graph_finding import Findings
from mc2vae_plugin.structure.moments import positive_definite


def fit_layer(measurement: Measurement, findings: Findings, rows: slice) -> CausalLayer:
    """Return the layer of one DAG that the findings stand for. Curves are centred on `rows`."""
    free, curves, model = measurement.model.layer, findings.mechanisms, measurement.model
    device = free.weights.device
    layer = CausalLayer(free.sizes, len(free.covariate_effects), curves is not None)
    layer.requires_grad_(False).to(device)
    if curves is None:
        estimate = estimate_dag(measurement.moments, findings.pattern.dag())
        weights, noise = estimate.weights, estimate.noise
    else:
        weights, noise = curves.weights, curves.noise
    layer.weights.copy_(torch.as_tensor(weights))
    layer.noise_root.copy_(torch.as_tensor(np.linalg.cholesky(positive_definite(noise, 1e-9))))
    # The free layer holds the covariates' total effects; these are the direct ones.
    layer.covariate_effects.copy_(free.covariate_effects - free.covariate_effects @ layer.weights)
    layer.intercept.copy_(free.intercept - free.intercept @ layer.weights)
    if curves is not None:
        layer.bends.copy_(torch.as_tensor(curves.bends))
        layer.curve_mean.copy_(torch.cat([free.intercept[None], free.covariate_effects]))
        layer.curve_covariance.copy_(free.noise_root @ free.noise_root.T)
        evidence = measurement.evidence.take(rows)
        c = model.complete_covariates(evidence.covariates)
        scores = torch.as_tensor(measurement.scores[rows], device=device)
        s = torch.where(scores.isnan(), free.posterior(evidence.messages, c).mean, scores)
        design = torch.cat([c.new_ones(len(c), 1), c], dim=1)
        leftover = torch.linalg.pinv(design) @ (s - layer.mechanism(s, c))
        layer.intercept.add_(leftover[0])
        layer.covariate_effects.add_(leftover[1:])
    return layer
