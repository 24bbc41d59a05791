import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mc2vae_plugin
from mc2vae_plugin import InputError, Knowledge, discover


def test_importing_the_package_does_not_import_torch():
    code = (
        "import sys, mc2vae_plugin as m; m.Knowledge, m.Shift, m.metrics, m.available_methods();"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_public_name_exists():
    assert all(getattr(mc2vae_plugin, name) for name in dir(mc2vae_plugin))
    assert not hasattr(mc2vae_plugin, "discovr")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "lingham"}, "Did you mean 'lingam'"),
        ({"latent": 2}, "Did you mean 'latents'"),
        ({"bootsrap": 10}, "Did you mean 'bootstrap'"),
        ({"method": "pc", "decoder": "mlp"}, "'decoder' for method 'pc'"),
        ({"method": "ges", "knowledge": Knowledge(required=[("a", "b")])}, "cannot honour"),
        ({"bootstrap": True}, "bootstrap must be a whole number"),
        ({"bootstrap": 10**9}, "past the limit"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_request_is_refused_before_the_data_are_read(arguments, message):
    with pytest.raises(InputError, match=message):
        discover("no such file.csv", **arguments)


def test_edges_carry_the_true_weights_and_their_reasons(funnel):
    study, result = funnel
    edges = result.edges.set_index(["source", "target"])
    truth = {("a", "c"): 0.6, ("b", "c"): -0.5, ("c", "d"): 0.7}
    assert list(edges.index) == list(truth)
    assert list(edges["oriented_by"]) == ["collider", "collider", "propagation"]
    for pair, weight in truth.items():
        row = edges.loc[pair]
        assert 0.005 < row["std_error"] < 0.02
        assert row["weight"] * study.sign(result, *pair) == pytest.approx(weight, abs=0.04)


def test_latents_have_the_subjects_labels_and_are_what_encode_gives(funnel):
    study, result = funnel
    assert result.latents.index.equals(study.data["a"].index)
    pd.testing.assert_frame_equal(result.model.encode(study.data), result.latents, atol=1e-6)


def test_repr_shows_each_edge_and_the_isolated_channels(chain):
    text = repr(chain[1])
    assert "4 channels, 4,000 subjects, 2 edges (2 undirected)" in text
    assert "a -- b" in text and "b -- c" in text and "Without an edge: alone" in text


def test_a_result_without_edges_has_typed_empty_tables(simulate):
    result = discover(simulate({"a": {}, "b": {}}, n=200).data, bootstrap=2)
    assert result.edges.empty and result.edges["weight"].dtype == float
    assert {"support", "direction_support"} <= set(result.edges)
    assert (result.effects()["path_support"] < 0.5).all() and result.curves().empty
    assert "0 edges" in repr(result)


def test_a_result_ignores_later_changes_to_the_data(simulate):
    data = {k: x.to_numpy() for k, x in simulate({"a": {}, "b": {"a": 0.7}}, n=300).data.items()}
    data = {name: (x - x.mean(axis=0)) / x.std(axis=0) for name, x in data.items()}
    # The twin keeps the memory order, which decides how sums round. pandas 3 gives Fortran order.
    twin = {name: x.copy(order="K") for name, x in data.items()}
    expected, result = discover(twin), discover(data)
    for x in data.values():
        x[:] = np.nan
    assert repr(result) == repr(expected)
    assert repr(result.diagnostics) == repr(expected.diagnostics)
    assert result.latents.equals(expected.latents)


def test_a_result_can_travel_between_processes(funnel):
    assert repr(pickle.loads(pickle.dumps(funnel[1]))) == repr(funnel[1])


def test_covariate_effects_are_reported_for_each_latent(simulate):
    study = simulate({"age": {}, "a": {"age": 0.5}, "b": {"a": 0.6}}, hidden=["age"])
    age = pd.DataFrame({"age": 70 + 8 * study.latents["age"]}, study.data["a"].index)
    age["site"] = np.where(np.arange(2000) % 4, "north", "south")
    study.data["b"] += np.outer(age["site"] == "south", 0.4 * study.slopes)
    result = discover(study.data, covariates=age, knowledge={"tiers": [["a"], ["b"]]})
    effects = result.covariate_effects.loc["age"]
    assert effects["a"] * study.sign(result, "a") == pytest.approx(0.5, abs=0.05)
    assert effects["b"] == pytest.approx(0, abs=0.05)
    south = result.covariate_effects.loc["site=south", "b"] * study.sign(result, "b")
    assert south == pytest.approx(0.4, abs=0.1)
