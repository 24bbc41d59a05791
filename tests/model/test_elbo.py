"""The linear model against the multivariate normal that it defines."""

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.model.curves import KNOTS, bend_basis
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.model.vae import MultiChannelVAE

SHAPES = [(4, 1, 0), (6, 2, 1), (3, 1, 2)]  # columns, latents, private factors
COVARIATES = 2


def random_model(rng):
    channels = [LinearChannel(*shape, COVARIATES) for shape in SHAPES]
    model = MultiChannelVAE(channels, CausalLayer([d for _, d, _ in SHAPES], COVARIATES))
    owner = np.array([0, 1, 1, 2])
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(torch.as_tensor(rng.normal(size=parameter.shape)))
        model.layer.weights.mul_(torch.as_tensor(owner[:, None] > owner))
        model.layer.noise_root.mul_(torch.as_tensor(owner[:, None] == owner))
    return model


def dense(model, c):
    """Return the latents' and columns' means and covariances, formed the slow way."""
    p = {name: value.numpy() for name, value in model.layer.state_dict().items()}
    states = [{k: v.numpy() for k, v in ch.state_dict().items()} for ch in model.channels]
    paths = np.linalg.inv(np.eye(4) - p["weights"].T)
    s_cov = paths @ p["noise_root"] @ p["noise_root"].T @ paths.T
    s_mean = (p["intercept"] + c @ p["covariate_effects"]) @ paths.T
    w = block_diag(*(state["loadings"] for state in states))
    noise = block_diag(
        *(
            s["private_loadings"] @ s["private_loadings"].T + np.diag(np.exp(s["log_noise"]))
            for s in states
        )
    )
    direct = np.hstack([s["offset"] + c @ s["covariate_loadings"] for s in states])
    return s_mean, s_cov @ w.T, direct + s_mean @ w.T, w @ s_cov @ w.T + noise


def subjects(rng, gaps):
    x = rng.normal(size=(30, 13)) * 3
    if gaps:
        x[rng.random(x.shape) < 0.3] = np.nan
        x[:5, 4:10] = np.nan  # a whole channel
        x[5:8, 5:10] = np.nan  # fewer columns than latents
    xs = [torch.as_tensor(part) for part in np.split(x, [4, 10], axis=1)]
    return x, xs, rng.normal(size=(30, COVARIATES))


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_elbo_is_the_exact_log_likelihood_and_the_posterior_is_exact(seed, gaps):
    rng = np.random.default_rng(seed)
    model, (x, xs, c) = random_model(rng), subjects(rng, gaps)
    s_mean, cross, mean, cov = dense(model, c)
    with torch.no_grad():
        elbo = model.elbo(xs, torch.as_tensor(c)).numpy()
        latents = model.posterior(xs, torch.as_tensor(c)).mean.numpy()
    for i, seen in enumerate(~np.isnan(x)):
        block, gap = cov[np.ix_(seen, seen)], (x - mean)[i, seen]
        assert elbo[i] == pytest.approx(multivariate_normal(cov=block).logpdf(gap), abs=1e-6)
        expected = s_mean[i] + cross[:, seen] @ np.linalg.solve(block, gap)
        assert latents[i] == pytest.approx(expected, abs=1e-6)


def test_every_parameter_receives_a_gradient():
    rng = np.random.default_rng(0)
    model, (_, xs, c) = random_model(rng), subjects(rng, gaps=False)
    model.elbo(xs, torch.as_tensor(c)).sum().backward()
    for name, parameter in model.named_parameters():
        assert not parameter.numel() or parameter.grad.abs().sum() > 0, name


def test_prior_is_not_the_identity_that_equation_8_prints():
    layer = CausalLayer([1, 1], 0).requires_grad_(False)
    layer.weights[0, 1] = 2.0
    assert layer.prior(torch.zeros(1, 0, dtype=torch.float64))[1].tolist() == [[1, 2], [2, 5]]


def test_rescaling_latents_leaves_the_decoder_as_it_was():
    rng = np.random.default_rng(1)
    channel = random_model(rng).channels[1].requires_grad_(False)
    new, h, c, shift, scale = (
        torch.as_tensor(rng.normal(size=shape)) for shape in [(5, 2), (5, 1), (5, 2), 2, (2, 2)]
    )
    before = channel.decode(shift + new @ scale.T, h, c)
    channel = channel.rescaled(shift, scale)
    assert torch.allclose(channel.decode(new, h, c), before)


def test_curves_are_straight_beyond_the_outer_knots():
    for start in (KNOTS[-1], KNOTS[0] - 4):
        values = bend_basis(start + torch.arange(5.0, dtype=torch.float64))
        assert values.diff(n=2, dim=0).abs().max() < 1e-9
