"""The default method, end to end, on graphs whose answer is known by hand."""

import itertools

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import Knowledge, discover
from mc2vae_plugin.data import cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.metrics import compare
from mc2vae_plugin.simulate import Design, simulate

N = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def observe(latents, rng, columns=6, noise=1.0):
    return {
        name: np.outer(s / s.std(), rng.uniform(0.7, 1.3, columns))
        + noise * rng.standard_normal((len(s), columns))
        for name, s in latents.items()
    }


def chain(draw):
    a = draw()
    b = 0.9 * a + draw()
    return {"a": a, "b": b, "c": 0.7 * b + draw()}


def edges(result):
    return {
        f"{e.source}{'>' if e.directed else '-'}{e.target}": e.oriented_by
        for e in result.edges.itertuples()
    }


UNDIRECTED_CHAIN = {"a-b": "", "b-c": ""}


@pytest.mark.parametrize("columns", [2, 3, 10])
def test_a_noisy_mediator_leaves_no_false_edge_and_no_arrow(rng, columns):
    data = observe(chain(lambda: rng.standard_normal(N)), rng, columns)
    assert edges(discover(data)) == UNDIRECTED_CHAIN


def test_colliders_and_their_consequences_are_told_apart(rng):
    a, b, c, d = rng.standard_normal((4, N))
    result = discover(observe({"a": a, "b": b, "c": a + b + c, "d": a + b + c + 1.5 * d}, rng))
    assert edges(result) == {"a>c": "collider", "b>c": "collider", "c>d": "propagation"}


def test_skewed_noise_directs_a_chain(rng):
    found = edges(discover(observe(chain(lambda: rng.exponential(size=N)), rng)))
    assert set(found) == {"a>b", "b>c"}
    assert "non-gaussianity" in found.values()


@pytest.mark.parametrize("artefact", ["noise", "ceiling", "bend", "items", "assay", "selection"])
def test_an_odd_measurement_of_gaussian_latents_gives_no_arrow(rng, artefact):
    latents = chain(lambda: rng.standard_normal(8000))
    data = observe(latents, rng, columns=4)
    b = data["b"]
    selected = latents["a"] + 0.3 * rng.standard_normal(8000) < 0
    data["b"] = {
        "noise": latents["b"][:, None] + 1.5 * rng.exponential(size=b.shape),
        "ceiling": np.minimum(b, 0.5),
        "bend": np.hstack([b[:, :2], np.maximum(latents["b"], 0)[:, None] + b[:, 2:] / 4]),
        "items": np.digitize(b, [0, 1, 1.5, 2]),
        "assay": np.exp(b / 1.5),
        "selection": np.where(selected[:, None], b, np.nan),
    }[artefact]
    assert edges(discover(data)) == UNDIRECTED_CHAIN


@pytest.mark.parametrize("curve", [np.abs, np.cos, lambda a: np.tanh(2 * a)])
def test_a_curved_edge_is_found_and_directed(rng, curve):
    a, b, c = rng.standard_normal((3, N))
    b = b + 1.3 * curve(a) / curve(a).std()
    result = discover(observe({"a": a, "b": b, "c": 0.6 * b + c}, rng, noise=0.6))
    assert set(edges(result)) == {"a>b", "b>c"}
    assert edges(result)["a>b"] == "nonlinearity"
    assert result.edges.curved.tolist() == [True, False]


def test_one_curve_does_not_turn_a_straight_arrow_with_odd_noise(rng):
    a, b, c = rng.standard_normal((3, N))
    latents = {"a": a, "b": b + 1.5 * np.abs(a), "c": c, "d": c + rng.uniform(-2, 2, N)}
    found = edges(discover(observe(latents, rng, noise=0.3)))
    assert found == {"a>b": "nonlinearity", "c>d": "non-gaussianity"}


def test_noise_that_grows_with_its_cause_is_not_read_backwards(rng):
    a, b = rng.uniform(0, 1, (2, 6000))
    product = (0.2 + a) * (0.2 + b) ** 2
    found = edges(discover({"a": a, "b": b, "c": product + 0.02 * rng.standard_normal(6000)}))
    assert set(found) == {"a>c", "b>c"}


def test_a_slight_bend_that_two_effects_share_does_not_link_them(rng):
    a, b, c, d = rng.standard_normal((4, 30_000))
    shared = a + b + 0.13 * a**2 + 0.35 * np.sin(8 * a)  # finer than any spline
    found = discover({"a": a, "b": b, "c": shared + c, "d": shared + d}).graph
    assert not found.marks[2, 3] and found.arrows[:2, 2:].all()


def test_a_binary_cause_is_never_taken_for_curved(rng):
    arm, noise = 1.0 * (rng.random(N) < 0.3), rng.standard_normal((3, N))
    first = 0.25 * arm + noise[0]
    later = np.where(rng.random((2, N)) < 0.4, np.nan, first + noise[1:])
    result = discover({"arm": arm, "first": first, "second": later[0], "third": later[1]})
    assert result.graph.marks[0, 1] and not result.edges["curved"].any()


def test_a_private_factor_larger_than_the_latent_is_passed_over(rng):
    latents = chain(lambda: rng.standard_normal(N))
    data = observe(latents, rng, columns=10)
    data["b"] += np.outer(rng.standard_normal(N), rng.normal(0, 3, 10))
    result = discover(data)
    assert edges(result) == UNDIRECTED_CHAIN
    assert np.corrcoef(result.latents["b"], latents["b"])[0, 1] > 0.9


def test_a_covariate_with_gaps_is_no_confounder(rng):
    age, a, b = rng.standard_normal((3, N))
    data = observe({"a": a + 2 * age, "b": b + 2 * age}, rng)
    data = {name: x + np.outer(age, rng.normal(size=6)) for name, x in data.items()}
    known = pd.DataFrame({"age": np.where(rng.random(N) < 0.3, np.nan, age)})
    assert edges(discover(data)) != {}
    assert edges(discover(data, covariates=known)) == {}


def test_channels_seldom_seen_together_get_no_edge_by_chance(rng):
    found = 0
    for _ in range(20):
        a, b, c = rng.standard_normal((3, 1000))
        data = observe({"a": a, "b": b + a, "c": c + a}, rng)
        data["b"][:485], data["c"][515:] = np.nan, np.nan
        found += bool(discover(data).graph.adjacency[1:, 1:].any())
    assert found <= 1


def test_a_chance_correlation_takes_support_from_a_collider_by_degrees(rng):
    a, b, c = np.linalg.qr(rng.standard_normal((400, 3)))[0].T * 20
    supports = []
    for errors in (0, 1.5, 4):  # the correlation of a and b, in standard errors
        latents = {"a": a, "b": b + errors / 20 * a, "c": a + b + c}
        pairs = discover({name: s[:, None] for name, s in latents.items()}).pairs
        supports.append(pairs.set_index(["source", "target"]).at[("a", "c"), "direction_support"])
    assert supports[0] > 0.7 > supports[1] > 0.3 > supports[2]


def test_a_short_form_for_some_subjects_gives_no_arrow(rng):
    data = observe(chain(lambda: rng.standard_normal(8000)), rng, columns=8, noise=1.5)
    data["a"][:2000, 1:] = np.nan
    assert edges(discover(data)) == UNDIRECTED_CHAIN


def test_a_slight_curve_is_found_in_every_order_of_the_channels(rng):
    a, b, c = rng.standard_normal((3, N))
    b = 1.3 * np.tanh(1.5 * a) + 0.5 * b
    data = observe({"a": a, "b": b, "c": b + c}, rng, noise=0.7)
    for order in itertools.permutations(data):
        assert set(edges(discover({name: data[name] for name in order}))) == {"a>b", "b>c"}


def test_latents_in_excess_do_not_hide_edges(rng):
    data = observe(chain(lambda: rng.standard_normal(400)), rng, columns=4)
    assert edges(discover(data, latents=3)) == UNDIRECTED_CHAIN


def test_a_nearly_exact_relation_gets_its_edge_and_standard_error(rng):
    x = rng.standard_normal((500, 5))
    mapped = x @ rng.standard_normal((5, 5)) + 1e-6 * rng.standard_normal((500, 5))
    result = discover({"a": x, "b": mapped, "c": rng.standard_normal((500, 3))})
    assert edges(result) == {"a-b": ""}
    assert np.isfinite(result.edges.std_error).all()


def test_ungrouped_readings_of_one_thing_share_a_hidden_cause(rng):
    result = discover(rng.standard_normal((20_000, 1)) + rng.standard_normal((20_000, 12)))
    assert len(result.graph.hidden_edges) == 66 and not result.graph.directed_edges
    (cause,) = result.diagnostics.hidden_causes.itertuples()
    assert len(cause.channels.split(", ")) == 12 and cause.support > 0.99


def test_a_hidden_cause_of_two_channels_is_drawn_and_is_no_effect(rng):
    x, y, h, a, b = rng.standard_normal((5, N))
    result = discover(observe({"x": x, "y": y, "a": x + h + a, "b": y + h + b}, rng))
    assert result.graph.hidden_edges == [("a", "b")]
    assert result.graph.directed_edges == [("x", "a"), ("y", "b")]
    assert result.edges["weight"].iloc[-1] == pytest.approx(1 / 3, abs=0.05)
    assert not result.effect("a", "b").identified
    # Simulated subjects keep the link, and an intervention does not travel along it.
    untouched, moved = (result.model.sample(4000, do)["b"] for do in (None, {"a": 2.0}))
    assert moved.equals(untouched)
    drawn = result.model.sample(4000)
    assert np.corrcoef(drawn["a"].mean(axis=1), drawn["b"].mean(axis=1))[0, 1] > 0.2


def test_a_very_dense_graph_earns_a_note(rng):
    weights = np.triu(rng.uniform(0.4, 0.6, (11, 11)) * rng.choice([-1, 1], (11, 11)), 1)
    values = rng.standard_normal((20_000, 11)) @ np.linalg.inv(np.eye(11) - weights)
    assert any("very dense" in note for note in discover(values, bootstrap=0).notes)


def test_a_graph_too_dense_to_search_is_refused(rng, monkeypatch):
    monkeypatch.setattr("mc2vae_plugin.structure.search._MOST_WEIGHTS", 0)
    with pytest.raises(InputError, match="too dense"):
        discover(rng.standard_normal((20_000, 1)) + rng.standard_normal((20_000, 12)))


def test_a_wide_table_must_say_what_its_channels_are(rng):
    with pytest.raises(InputError, match=r"101 columns.*Group them with channels="):
        discover(pd.DataFrame(rng.standard_normal((300, 101))))


def test_a_link_whose_other_end_is_in_doubt_is_noted(rng):
    a, b = rng.standard_normal((2, 400))
    copies = {f"a{k}": a + 0.05 * rng.standard_normal(400) for k in range(8)}
    result = discover(
        {**observe(copies, rng), "b": 0.5 * a + b}, knowledge={"tiers": [[*copies], "b"]}
    )
    assert not result.graph.marks[-1].any()
    assert any(note.startswith("b is probably linked") for note in result.notes)


def test_forty_subjects_and_single_columns_work(rng):
    a, b, c = rng.standard_normal((3, 40))
    data = {**observe({"a": a, "c": c}, rng, 25, 0.5), "b": (a + 0.5 * b)[:, None]}
    result = discover(data)
    assert edges(result) == {"a-b": ""}
    assert any("exact" in note and ": b." in note for note in result.notes)


def test_forbidding_a_real_edge_invents_no_collider(rng):
    latents = chain(lambda: rng.standard_normal(N))
    latents["c"] = latents["c"] - 1.2 * latents["a"]
    result = discover(
        observe(latents, rng), knowledge=Knowledge(forbidden=[("a", "c"), ("c", "a")])
    )
    assert edges(result) == UNDIRECTED_CHAIN
    assert any("forbids" in note for note in result.notes)


@pytest.mark.parametrize(
    "design",
    [
        Design(),
        Design(noise="skewed", private_factors=1, columns=(8, 14)),
        Design(channels=6, edges=7, absent_channels=0.2, absent_cells=0.05),
        Design(200, 5, 5, columns=(200, 300), private_factors=1, reliability=(0.95, 0.99)),
    ],
    ids=["reference", "skewed", "gaps", "wide"],
)
@pytest.mark.parametrize("seed", range(3))
def test_order_sign_and_units_do_not_change_the_graph(design, seed):
    data, rng = simulate(design, seed).data, np.random.default_rng(seed)
    rows = rng.permutation(design.subjects)
    shuffled = {}
    for name in rng.permutation(list(data)):
        frame = data[name].iloc[rows, rng.permutation(data[name].shape[1])]
        shuffled[str(name)] = 5 + frame * rng.choice([-1e-3, 1, -40], frame.shape[1])
    assert compare(discover(shuffled).graph, discover(data).graph).shd == 0


def test_subjects_beyond_the_sample_are_encoded_and_counted(rng):
    n = cohort.SAMPLE_ROWS + 10_000
    latents = chain(lambda: rng.standard_normal(n))
    result = discover(observe(latents, rng, columns=3))
    assert edges(result) == UNDIRECTED_CHAIN
    assert result.fit.moments.n == n - 1
    assert np.corrcoef(result.latents["a"], latents["a"])[0, 1] > 0.85


def test_an_unknown_device_is_refused(rng):
    with pytest.raises(InputError, match="device 'abacus'"):
        discover(observe(chain(lambda: rng.standard_normal(50)), rng), device="abacus")
