import numpy as np
import pytest
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from causallearn.utils.cit import CIT

from mc2vae_adapters import from_causal_learn, register_channel_test, to_causal_learn
from mc2vae_plugin import discover
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.metrics import compare


def test_a_result_becomes_a_general_graph(noisy_result):
    general = to_causal_learn(noisy_result)
    assert general.get_node_names() == noisy_result.graph.nodes
    parents = general.get_parents(general.get_node("amyloid"))
    assert {node.get_name() for node in parents} == {"genes", "sleep"}


@pytest.mark.parametrize("seed", range(5))
def test_any_graph_survives_the_round_trip(seed):
    rng = np.random.default_rng(seed)
    joined = np.triu(rng.random((6, 6)) < 0.6, 1)
    graph = Graph.from_marks("fbdace", rng.integers(1, 4, (6, 6)) * (joined | joined.T))
    assert from_causal_learn(to_causal_learn(graph)) == graph


@pytest.mark.parametrize(
    ("ends", "ours", "theirs"),
    [
        ((Endpoint.TAIL, Endpoint.ARROW), "->", "a --> b"),
        ((Endpoint.ARROW, Endpoint.ARROW), "<->", "a <-> b"),
        ((Endpoint.CIRCLE, Endpoint.ARROW), "o->", "a o-> b"),
        ((Endpoint.CIRCLE, Endpoint.CIRCLE), "o-o", "a o-o b"),
    ],
)
def test_marks_stay_at_their_own_ends(ends, ours, theirs):
    general = to_causal_learn(Graph("ab", np.zeros((2, 2))))
    general.add_edge(Edge(*general.get_nodes(), *ends))
    graph = from_causal_learn(general)
    assert graph.symbol("a", "b") == ours
    assert [str(edge) for edge in to_causal_learn(graph).get_graph_edges()] == [theirs]


def test_what_ges_returns_is_taken_whole():
    a, b, noise = np.random.default_rng(0).standard_normal((3, 500))
    found = ges(np.column_stack([a, b, a + b + noise]), node_names=list("abc"))
    assert from_causal_learn(found).directed_edges == [("a", "c"), ("b", "c")]


def test_what_a_graph_cannot_hold_is_refused():
    general = to_causal_learn(Graph("ab", [[0, 1], [0, 0]]))
    with pytest.raises(InputError, match="but got a ndarray"):
        from_causal_learn(general.graph)
    general.add_edge(Edge(*general.get_nodes(), Endpoint.ARROW, Endpoint.ARROW))
    with pytest.raises(InputError, match="joins a pair twice"):
        from_causal_learn(general)


def test_pc_finds_the_graph_with_our_test_where_fishers_fails(noisy, noisy_result):
    names = sorted(noisy.data)  # not the result's order
    scores, options = noisy_result.latents[names].to_numpy(), {"show_progress": False}
    found = pc(
        scores, 0.01, register_channel_test(), result=noisy_result, node_names=names, **options
    )
    assert compare(from_causal_learn(found), noisy.truth).shd == 0
    assert compare(discover(noisy.data, method="pc"), noisy.truth).extra > 0


def test_fci_runs_on_some_of_the_channels(noisy_result):
    names = ["memory", "genes", "amyloid", "sleep"]
    scores, options = noisy_result.latents[names].to_numpy(), {"show_progress": False}
    found = fci(
        scores, register_channel_test(), 0.01, result=noisy_result, node_names=names, **options
    )
    graph = from_causal_learn(found)
    assert graph.directed_edges == [("amyloid", "memory")]
    assert graph.symbol("genes", "amyloid") == graph.symbol("sleep", "amyloid") == "o->"


def test_other_data_or_a_baseline_are_refused(noisy, noisy_result):
    with pytest.raises(InputError, match=r"own columns of result\.latents"):
        CIT(noisy.latents.to_numpy(), register_channel_test(), result=noisy_result)
    baseline = discover(noisy.data, method="pc")
    with pytest.raises(InputError, match="evidence of an MC²VAE fit"):
        CIT(baseline.latents.to_numpy(), register_channel_test(), result=baseline)


@pytest.mark.parametrize("size", [1, 2])
def test_a_true_independence_is_rarely_rejected_under_measurement_error(size):
    """Along a chain with `size` latents a channel, each channel screens off its neighbours."""
    rng, n, p_values = np.random.default_rng(0), 2000, []
    for _ in range(12):
        latents, data = rng.standard_normal((n, size)), []
        for _ in range(8):
            latents = 0.75 * latents + 0.66 * rng.standard_normal((n, size))
            data.append(np.tile(latents, 5) + rng.standard_normal((n, 5 * size)))
        result = discover(data, latents=size)
        scores = result.latents[result.graph.nodes].to_numpy()
        ours = CIT(scores, register_channel_test(), result=result)
        p_values += [[ours(m, m + 2, [m + 1]), ours(m, m + 1, [m + 2])] for m in range(6)]
    null, dependent = (np.array(p_values) < 0.25).mean(axis=0)  # a high level needs few runs
    assert 0.1 < null < 0.4
    assert dependent == 1
