"""An untrained neural channel is its linear channel, whose answers are known in closed form."""

import pytest
import torch

from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.measurement.neural.calibration import calibrate_evidence, mixing
from mc2vae_plugin.measurement.neural.start import start_channel
from mc2vae_plugin.model.linear_channel import LinearChannel

N, P = 2000, 8


def linear_case(latents=1, gaps=0.0):
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator, dtype=torch.float64)

    linear = LinearChannel(P, latents, 1, 1).requires_grad_(False)
    for parameter in linear.parameters():
        parameter.copy_(0.7 * normal(*parameter.shape))
    s, c = normal(N, latents), normal(N, 1)
    x = linear.decode(s, normal(N, 1), c) + normal(N, P) * linear.noise_variance().sqrt()
    if gaps:
        x[torch.rand(N, P, generator=generator) < gaps] = torch.nan
        x[0] = torch.nan
    return linear, x, c, s


def started(linear, x, c, **keywords):
    info = ChannelInfo("m", tuple(map(str, range(P))))
    channel, kept = start_channel(linear, info, "mlp", x, c, torch.Generator(), **keywords)
    return channel.requires_grad_(False), kept


@pytest.mark.parametrize("gaps", [0.0, 0.15])
def test_it_starts_with_the_linear_evidence(gaps):
    linear, x, c, _ = linear_case(gaps=gaps)
    channel, _ = started(linear, x, c)
    shift, scale = torch.tensor([0.3]).double(), torch.tensor([[1.7]]).double()
    linear, channel = linear.rescaled(shift, scale), channel.rescaled(shift, scale)
    torch.testing.assert_close(channel.encode(x, c), linear.encode(x, c), rtol=1e-3, atol=1e-3)


def test_it_starts_with_the_linear_likelihood_and_predictions():
    linear, x, c, s = linear_case()
    channel, _ = started(linear, x, c)
    cov = torch.tensor([[[0.2]]]).double()
    for query in ("expected_log_likelihood", "predict"):
        ours, exact = (getattr(part, query)(x, c, s, cov) for part in (channel, linear))
        torch.testing.assert_close(ours, exact, rtol=0.02, atol=0.01)


def test_calibration_finds_the_exact_error_of_a_linear_block():
    linear, x, c, s = linear_case(latents=2)
    channel, _ = started(linear, x, c)
    calibrate_evidence(channel, x, c, s, torch.Generator().manual_seed(0))
    ours, exact = channel.encode(x, c), linear.encode(x, c)
    torch.testing.assert_close(ours.precision, exact.precision, rtol=0.08, atol=0.08)
    assert (ours.score - exact.score).std() < 0.03


@pytest.mark.parametrize(("keep", "expected"), [(False, [0]), (True, [0, 1])])
def test_a_latent_that_is_a_bend_of_another_is_dropped_unless_fixed(keep, expected):
    linear, x, c, s = linear_case(latents=2)
    x = x + torch.outer((s[:, 0] ** 2 - 1) / 2**0.5 - s[:, 1], linear.loadings[:, 1])
    channel, kept = started(linear, x, c, keep_latents=keep)
    assert (kept, channel.n_private) == (expected, 1)


@pytest.mark.parametrize("share", [0.0, 0.1])
def test_mixing_is_the_variance_that_private_factors_add_to_the_latent(share):
    s, h, other, noise = torch.randn(
        4, 20_000, 1, generator=torch.Generator().manual_seed(0)
    ).double()
    found = mixing(s + share**0.5 * h, torch.cat([h, other], dim=1), s + noise)
    assert found.item() == pytest.approx(share, abs=0.015)
