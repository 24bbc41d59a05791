import json
import random

import numpy as np
import pandas as pd
import pytest

from mc2vae_benchmarks.scenarios import FAMILIES, Scenario, make
from mc2vae_plugin import discover
from mc2vae_plugin.errors import InputError

NETWORK = {
    "nodes": ["rain", "soil", "yield"],
    "edges": [
        {"cause": "rain", "effect": "soil", "coefficient": 0.75},
        {"cause": "soil", "effect": "yield", "coefficient": -2.0},
    ],
    "residual_sd": {"rain": 1.0, "soil": 1.0, "yield": 2.5},
}


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_has_its_stated_shape(name):
    study, design = make(f"{name}:n=60", 0), FAMILIES[name]
    assert (len(study.data), len(study.dag.directed_edges)) == (design.channels, design.edges)
    for table in study.data.values():
        assert len(table) == 60 and design.columns[0] <= table.shape[1] <= design.columns[1]


def test_a_sweep_keeps_the_graph_or_its_density():
    assert make("noisy:n=50", 4).dag == make("noisy:n=80:reliability=0.5", 4).dag
    assert len(make("noisy:n=50:channels=20", 0).dag.directed_edges) == 30


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("noisey", "Did you mean 'noisy'"),
        ("noisy:reliabilty=0.5", "Did you mean 'reliability'"),
        ("noisy:n=many", "n= needs a value like 2000"),
        ("noisy:reliability=2", "between 0 and 1"),
        ("dementia:n=50", "is fixed"),
    ],
)
def test_a_wrong_scenario_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        Scenario.parse(text)


def test_a_network_file_gives_latents_with_its_correlations(tmp_path):
    (tmp_path / "network.json").write_text(json.dumps(NETWORK))
    reference = Scenario.parse(f"{tmp_path}:n=20000").dataset(0).reference
    assert set(reference.graph.directed_edges) == {("rain", "soil"), ("soil", "yield")}
    correlation = reference.latents.corr()
    # sd(soil) = 1.25, so rain explains 0.75 / 1.25; soil's part of yield equals the noise.
    assert correlation.loc["rain", "soil"] == pytest.approx(0.6, abs=0.02)
    assert correlation.loc["soil", "yield"] == pytest.approx(-np.sqrt(0.5), abs=0.02)


def test_a_cyclic_network_is_refused(tmp_path):
    back = {"cause": "yield", "effect": "rain", "coefficient": 1}
    (tmp_path / "net.json").write_text(json.dumps(NETWORK | {"edges": [*NETWORK["edges"], back]}))
    with pytest.raises(InputError, match="cycle"):
        Scenario.parse(str(tmp_path / "net.json"))


def test_a_written_study_is_a_scenario_with_or_without_its_reference(tmp_path):
    study, folder = make("covariates:n=300:channels=4", 0), tmp_path / "small"
    study.write(folder)
    scenario = Scenario.parse(str(folder))
    dataset = scenario.dataset(0)
    assert str(scenario.label) == "./small"
    assert dataset.reference.graph == study.dag and dataset.reference.as_cpdag
    from_memory = discover(study.data, covariates=study.covariates, method="pc")
    assert discover(**dataset.inputs, method="pc").graph == from_memory.graph

    (folder / "reference.json").write_text('{"edges": [["c1", "c9"]]}')
    with pytest.raises(InputError, match="c9"):
        Scenario.parse(str(folder))
    (folder / "reference.json").unlink()
    assert Scenario.parse(str(folder)).dataset(0).reference is None


def test_cdt_data_follow_the_seed_and_leave_global_generators_alone():
    scenario = Scenario.parse("cdt-polynomial:n=100:channels=5")
    first = scenario.dataset(1)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    again, other = scenario.dataset(1), scenario.dataset(2)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    pd.testing.assert_frame_equal(first.inputs["data"]["V0"], again.inputs["data"]["V0"])
    assert first.reference.graph == again.reference.graph != other.reference.graph


def test_sachs_keeps_its_named_edges():
    dataset = Scenario.parse("sachs:n=500").dataset(0)
    edges = dataset.reference.graph.directed_edges
    assert len(edges) == 18 and ("praf", "pmek") in edges
    assert dataset.reference.latents.corr().loc["praf", "pmek"] > 0.6


def test_an_environment_is_a_covariate_unless_it_is_declared(tmp_path):
    make("plain:n=20:channels=3", 0).write(tmp_path)
    known = {"present": [["c1", "c2"]], "environment": "lab", "targets": {"drug": ["c1"]}}
    (tmp_path / "reference.json").write_text(json.dumps(known))
    plain = Scenario.parse(str(tmp_path)).dataset(0).inputs
    assert plain["covariates"] == ["lab"] and "targets" not in plain
    declared = Scenario.parse(f"{tmp_path}:conditions=lab").dataset(0).inputs
    assert (declared["conditions"], declared["targets"]) == ("lab", {"drug": ["c1"]})
    assert "covariates" not in declared


def test_a_rough_family_hands_its_design_to_the_method_and_its_truth_to_the_scorer():
    assert Scenario.parse("visits:n=9").dataset(0).inputs["groups"] == "person"
    assert "groups" not in Scenario.parse("visits:n=9:declare=false").dataset(0).inputs
    assert len(Scenario.parse("panel:n=9").dataset(0).reference.lagged_edges) == 5
    assert Scenario.parse("frailty:n=9").dataset(0).reference.truth.confounded.sum() == 6 * 5
