import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from mc2vae_benchmarks.scenarios.images import bars
from mc2vae_plugin import discover, load
from mc2vae_plugin.errors import FitError, InputError
from mc2vae_plugin.model.linear_channel import LinearChannel


def own_pair(width=6, code=8):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        encoder = nn.Sequential(nn.Linear(width, code), nn.Tanh())
        return encoder, nn.Sequential(nn.Tanh(), nn.Linear(code, width))


def small(chain):
    return {name: x[:150] for name, x in chain[0].items()}


def test_the_chain_is_found_through_curved_columns(neural):
    assert neural.graph.directed_edges == [("a", "b"), ("b", "c")]
    assert abs(neural.effect("a", "c").estimate) == pytest.approx(0.85**2, abs=0.07)
    assert abs(neural.covariate_effects.loc["age", "a"]) == pytest.approx(0.5, abs=0.08)


def test_the_evidence_is_as_good_as_it_claims_and_its_errors_are_unrelated(neural, new_chain):
    data, covariates, latents = new_chain
    batch = neural.schema.prepare(data, covariates).cohort.sample
    xs = [torch.tensor(x) for x in batch.channels.values()]
    evidence = neural.fit.model.evidence(xs, torch.tensor(batch.covariates))
    errors = []
    for (score, precision), s in zip(evidence, latents.to_numpy().T, strict=True):
        t = score[:, 0].numpy()
        known = np.column_stack([np.ones(len(s)), s, batch.covariates])
        errors.append(t - known @ np.linalg.lstsq(known, t)[0])
        assert 0.4 < errors[-1].var() * precision.item() < 1.4  # it errs on the cautious side
    assert np.abs(np.corrcoef(errors) - np.eye(3)).max() < 0.2  # the latents' own is 0.85


def test_a_hidden_channel_is_predicted_better_than_by_linear_channels(neural, chain, new_chain):
    data, covariates, _ = new_chain
    hidden = {**data, "b": data["b"] * np.nan}
    linear = discover(chain[0], covariates=chain[1], latents=1)
    ours, theirs = (
        ((fit.model.impute(hidden, covariates)["b"] - data["b"]) ** 2).mean().mean()
        for fit in (neural, linear)
    )
    assert ours < 0.75 * theirs


def test_counterfactuals_follow_the_curves(neural, chain, new_chain, columns_of):
    data, covariates, latents = new_chain
    sign = np.sign(neural.latents["b"].corr(chain[2]["b"]))
    answer = neural.model.counterfactual(data, {"b": sign}, covariates)
    moved = latents["c"] + 0.85 * (1 - latents["b"])
    due = (columns_of(moved.to_numpy()) - columns_of(latents["c"].to_numpy())).to_numpy()
    assert ((answer["c"] - data["c"] - due) ** 2).mean().mean() < 0.2 * (due**2).mean()
    pd.testing.assert_frame_equal(answer["a"], data["a"])


def test_a_saved_fit_answers_as_before(neural, new_chain, tmp_path):
    neural.save(tmp_path / "fit")
    data, covariates, _ = new_chain
    again = load(tmp_path / "fit").model
    assert again.score(data, covariates) == neural.model.score(data, covariates)
    pd.testing.assert_frame_equal(again.sample(5)["c"], neural.model.sample(5)["c"])


def test_a_seed_fixes_the_fit_and_no_global_generator_is_used(chain):
    state = torch.get_rng_state()
    first, second = (discover(small(chain), decoder={"a": "mlp"}, seed=3) for _ in range(2))
    pd.testing.assert_frame_equal(first.latents, second.latents)
    assert torch.equal(state, torch.get_rng_state())
    assert [type(c) is LinearChannel for c in first.fit.model.channels] == [False, True, True]


def test_own_networks_are_trained_as_copies_and_load_with_their_architecture(chain, tmp_path):
    pair, data = own_pair(), small(chain)
    result = discover(data, decoder={"b": pair})
    assert torch.equal(pair[0][0].weight, own_pair()[0][0].weight)
    assert result.model.score(data) > discover(data, latents=1).model.score(data)
    result.save(tmp_path / "fit")
    with pytest.raises(InputError, match="networks of your own"):
        load(tmp_path / "fit")
    with pytest.raises(InputError, match="do not fit"):
        load(tmp_path / "fit", decoder={"b": own_pair(code=5)})
    again = load(tmp_path / "fit", decoder={"b": own_pair()})
    pd.testing.assert_frame_equal(again.model.encode(data), result.model.encode(data))


def test_a_network_that_blows_up_is_reported(chain):
    encoder, decoder = own_pair()
    nn.init.constant_(decoder[1].bias, torch.inf)
    with pytest.raises(FitError, match="diverged"):
        discover(small(chain), decoder={"b": (encoder, decoder)})


def test_an_image_between_two_tables_screens_them_off(chain):
    data, _, latents = chain
    images = bars(latents["b"].to_numpy(), np.random.default_rng(0))[:, ::2, ::2]
    result = discover({**data, "b": images}, decoder="mlp")
    assert result.graph.undirected_edges == [("a", "b"), ("b", "c")]
    assert result.graph.directed_edges == []
    assert result.model.sample(3)["b"].shape == (3, 8, 8)


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        ("mpl", "Did you mean 'mlp'"),
        ({"bb": "mlp"}, "Did you mean 'b'"),
        ({"b": "conv"}, "'b' is a table"),
        ({"b": nn.Identity()}, "pair"),
        ({"b": own_pair(width=4)}, r"'b', the encoder must map a batch of shape \(2, 6\)"),
        ({"b": (own_pair()[0], nn.Identity())}, r"gave \(2, 8\) and then \(2, 8\)"),
    ],
)
def test_a_bad_decoder_is_named(chain, decoder, message):
    with pytest.raises(InputError, match=message):
        discover(small(chain), decoder=decoder)
