import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import multivariate_normal, norm

from mc2vae_plugin import discover
from mc2vae_plugin.errors import FitError, InputError
from mc2vae_plugin.methods.paper.network import PaperNetwork


def plain_elbo(network, x, noise, widths):
    """Eq. 6 for one subject, a channel at a time, with scipy's densities."""
    p = {name: value.detach().numpy() for name, value in network.named_parameters()}
    parts = np.split(np.arange(len(x)), np.cumsum(widths)[:-1])
    mean, log_variance = (
        np.array([x[j] @ p["encoder_weights"][k, j] for j in parts]) + p["encoder_biases"][k, 0]
        for k in (0, 1)
    )
    variance = np.exp(log_variance)
    weights = p["free_weights"] * (1 - np.eye(len(widths)))
    paths = np.linalg.inv(np.eye(len(widths)) - weights.T)
    causal = paths @ (mean + np.sqrt(variance) * noise)
    total = -0.5 * (variance - log_variance + mean**2 - 1).sum()
    for m, j in enumerate(parts):
        sd = np.exp(p["decoder_log_variances"][:, m] @ [causal[m], 1] / 2)
        total += norm.logpdf(x[j], p["decoder_means"][:, j].T @ [causal[m], 1], sd).sum()
    if network.causal:
        b = paths @ paths.T  # as printed, B would be the identity
        total += (
            multivariate_normal(cov=b).logpdf(mean) - np.linalg.inv(b).diagonal() @ variance / 2
        )
    return total


@pytest.mark.parametrize("causal", [True, False])
def test_the_loss_is_the_preprints(causal):
    rng, widths = np.random.default_rng(0), (3, 2, 4)
    network = PaperNetwork(widths, causal, torch.Generator()).double().requires_grad_(False)
    network.free_weights.copy_(torch.tensor(rng.normal(0, 0.4, (3, 3))) * causal)
    x, noise = rng.standard_normal((4, 9)), rng.standard_normal((4, 3))
    expected = [plain_elbo(network, *row, widths) for row in zip(x, noise, strict=True)]
    np.testing.assert_allclose(network.elbo(torch.tensor(x), torch.tensor(noise)), expected)


@pytest.fixture(scope="module")
def study():
    """a and b share a latent cause; c does not. Age acts on a's and c's columns."""
    rng = np.random.default_rng(0)
    a, noise, c, age = rng.standard_normal((4, 256))
    latents = pd.DataFrame({"a": a, "b": 0.9 * a + 0.44 * noise, "c": c})
    data = {k: s.to_numpy()[:, None] + rng.normal(0, 0.6, (256, 5)) for k, s in latents.items()}
    data["a"], data["c"] = data["a"] + age[:, None], data["c"] + age[:, None]
    data["b"][:20] = np.nan
    return data, pd.DataFrame({"age": age}), latents


def test_it_joins_the_dependent_pair_and_its_model_answers_queries(study):
    data, covariates, latents = study
    result = discover(data, method="mc2vae-paper", covariates=covariates, epochs=300)
    assert [set(edge) for edge in result.graph.directed_edges] == [{"a", "b"}]
    assert (result.latents.corrwith(latents) > 0.9).all()
    pd.testing.assert_frame_equal(result.model.encode(data, covariates), result.latents)
    imputed = result.model.impute(data, covariates)["b"][:20].mean(axis=1)
    assert np.corrcoef(imputed, latents["b"][:20])[0, 1] > 0.7


def test_the_ablation_has_no_edges(study):
    result = discover(study[0], method="mc2vae-paper", causal_layer=False, epochs=100)
    assert not result.graph.adjacency.any()
    assert "switched off" in " ".join(result.notes)


def test_a_wild_learning_rate_is_reported(study):
    with pytest.raises(FitError, match="diverged"):
        discover(study[0], method="mc2vae-paper", learning_rate=1e4)


@pytest.mark.parametrize(
    "option", [{"epochs": 0}, {"threshold": "x"}, {"learning_rate": np.nan}, {"causal_layer": "no"}]
)
def test_a_bad_option_is_named(study, option):
    with pytest.raises(InputError, match=next(iter(option))):
        discover(study[0], method="mc2vae-paper", **option)
