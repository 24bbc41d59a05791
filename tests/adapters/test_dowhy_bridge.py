import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dowhy import CausalModel
from scipy.linalg import subspace_angles

from mc2vae_adapters import to_dowhy
from mc2vae_plugin import Graph, Knowledge, discover, load
from mc2vae_plugin.errors import NotIdentifiedError

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:dowhy")


def dowhy_effect(result, cause, outcome):
    graph, table = to_dowhy(result, strict=True)
    model = CausalModel(table, cause, outcome, graph=graph)
    options = {"method_name": "backdoor.linear_regression", "effect_modifiers": []}
    return model.estimate_effect(model.identify_effect(), **options).value


def test_regression_recovers_the_effect_that_summaries_shrink(draw):
    study = draw(n=10_000, noise=1.5)
    result = discover(study.data)
    assert set(to_dowhy(result)[0].edges) == set(study.truth.directed_edges)
    assert dowhy_effect(result, "amyloid", "tau") == pytest.approx(0.7, abs=0.03)
    assert dowhy_effect(result, "amyloid", "memory") == pytest.approx(0.7 * -0.6, abs=0.03)
    assert result.latents["amyloid"].corr(result.latents["tau"]) > 0.75
    summaries = discover(study.data, method="pc").latents
    assert summaries["amyloid"].corr(summaries["tau"]) < 0.55


def test_a_covariate_does_not_confound_even_after_saving(draw, tmp_path):
    study = draw(n=6000, age_effect=1.0)
    discover(study.data, covariates=study.age).save(tmp_path / "result")
    result = load(tmp_path / "result")
    assert dowhy_effect(result, "tau", "memory") == pytest.approx(-0.6, abs=0.05)
    assert result.latents["tau"].corr(result.latents["memory"]) > 0
    assert to_dowhy(result)[1].index.equals(study.age.index)


def test_an_undirected_edge_is_never_oriented_in_silence(noisy):
    chain = {name: noisy.data[name] for name in ("amyloid", "memory", "tau")}
    result = discover(chain)
    with pytest.raises(NotIdentifiedError, match=r"'memory'.*knowledge"):
        to_dowhy(result, strict=True)
    with pytest.warns(UserWarning, match="'memory'"):
        graph, _ = to_dowhy(result)
    assert nx.is_directed_acyclic_graph(graph)
    assert graph.in_degree["tau"] < 2
    assert list(nx.get_edge_attributes(graph, "identified").values()) == [False, False]

    settled = discover(chain, knowledge=Knowledge(required=[("amyloid", "tau")]))
    assert all(nx.get_edge_attributes(to_dowhy(settled, strict=True)[0], "identified").values())


def test_each_latent_of_a_block_is_a_node():
    rng = np.random.default_rng(0)
    cause = rng.standard_normal((3000, 2))
    effect = cause * [0.8, 0.5] + rng.standard_normal((3000, 2)) * [0.6, 0.75**0.5]
    data = {
        name: latents @ rng.standard_normal((2, 10)) + rng.standard_normal((3000, 10))
        for name, latents in {"mri": effect, "pet": cause}.items()
    }
    result = discover(data, latents=2, knowledge=Knowledge([["pet"], ["mri"]]))
    graph, table = to_dowhy(result)
    assert list(graph) == list(table) == ["mri", "mri.2", "pet", "pet.2"]
    # A block's latents are known up to a rotation, which keeps the canonical correlations.
    angles = subspace_angles(table[["pet", "pet.2"]], table[["mri", "mri.2"]])
    assert np.cos(angles) == pytest.approx([0.5, 0.8], abs=0.05)
    ours = result.effect("pet", "mri").estimate
    assert dowhy_effect(result, "pet", "mri") == pytest.approx(ours, abs=0.01)


def test_a_baseline_hands_over_its_summaries(clean):
    result = discover(clean.data, method="pc")
    assert to_dowhy(result)[1].equals(result.latents)


def test_a_hidden_cause_is_an_unobserved_confounder(noisy):
    result = discover(noisy.data, method="pc")
    arrows, hidden = (pd.DataFrame(0, result.graph.nodes, result.graph.nodes) for _ in range(2))
    arrows.loc["amyloid", "tau"] = arrows.loc["tau", "memory"] = 1
    hidden.loc["amyloid", "memory"] = 1
    result.graph = Graph(result.graph.nodes, arrows, hidden)
    graph, table = to_dowhy(result, strict=True)
    assert set(graph) - set(table) == {"hidden(memory, amyloid)"}
    with pytest.warns(UserWarning, match="unobserved"):
        found = CausalModel(table, "amyloid", "memory", graph=graph).identify_effect()
    assert found.estimands["backdoor"] is None
    assert found.get_frontdoor_variables() == ["tau"]


def test_a_ring_of_undirected_edges_becomes_a_dag_but_a_cycle_cannot(noisy):
    result, ring = discover(noisy.data, method="pc"), np.roll(np.eye(5), 1, axis=1)
    result.graph = Graph(result.graph.nodes, ring + ring.T)
    with pytest.warns(UserWarning, match="undirected"):
        graph, _ = to_dowhy(result)
    assert nx.is_directed_acyclic_graph(graph) and len(graph.edges) == 5
    result.graph = Graph(result.graph.nodes, ring)
    with pytest.raises(NotIdentifiedError, match="cycle"):
        to_dowhy(result)
