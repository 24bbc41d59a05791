"""The model's error is measured on the noises, and costs the arrows that are finer than it."""

from types import SimpleNamespace

import numpy as np
import pytest

from mc2vae_plugin import discover
from mc2vae_plugin.graph.equivalence import extend
from mc2vae_plugin.structure.model_error import model_error
from mc2vae_plugin.structure.withholding import _redirected

N = 20_000


def error_of(noises, weights=None, design_effect=1.0):
    n, m = noises.shape
    sample = SimpleNamespace(
        moments=SimpleNamespace(owner=np.arange(m), n=n / design_effect),
        weights=np.ones(n) if weights is None else weights,
        design_effects=np.full((m, m), design_effect),
    )
    return model_error(noises, sample, np.eye(m, dtype=bool))


def tangled(rng, m, correlation):
    """Uncorrelated noises, each of which follows the size of every other by `correlation`."""
    normal = rng.standard_normal((N, m))
    sizes = (np.abs(normal) - (2 / np.pi) ** 0.5) / (1 - 2 / np.pi) ** 0.5
    noises = normal + correlation * (sizes.sum(axis=1, keepdims=True) - sizes)
    spectrum, axes = np.linalg.eigh(np.cov(noises.T))
    return noises @ (axes / spectrum**0.5) @ axes.T


def test_independent_noises_of_any_shape_show_no_error(rng):
    found = []
    for _ in range(20):
        skewed, binary = rng.exponential(size=(1000, 4)), rng.random((1000, 2)) < 0.2
        noises = np.hstack([skewed, binary, rng.standard_t(3, (1000, 2))])
        noises[rng.random(noises.shape) < 0.3] = np.nan
        found.append(error_of(noises, rng.lognormal(0, 0.7, 1000)).study)
    assert found == [1] * 20


def test_repeated_rows_show_no_error_once_their_groups_are_known(rng):
    noises = np.repeat(rng.standard_normal((300, 8)), 5, axis=0)
    assert error_of(noises).study > 1.5
    assert error_of(noises, design_effect=5.0).study == 1


def test_the_error_follows_the_typical_correlation(rng):
    noises = tangled(rng, 6, 0.06)
    each = np.corrcoef(np.abs(noises).T, noises.T)[:6, 6:][~np.eye(6, dtype=bool)]
    # Equal correlations pass for normal ones of sqrt(pi / 2) times their size.
    assert error_of(noises).study == pytest.approx(N * each.mean() ** 2 * np.pi / 4, rel=0.25)


def study(rng, correlation):
    """A faint collider a -> c <- b, and a plain one x -> z <- y."""
    a, b, c, x, y, z = tangled(rng, 6, correlation).T
    c, z = c + 0.2 * (a + b), z + x + y
    latents = {"a": a, "b": b, "c": c, "x": x, "y": y, "z": z}
    # Few levels leave the channels no shape, so that only colliders can direct an edge.
    return {name: np.digitize(s / s.std(), np.linspace(-2, 2, 6)) for name, s in latents.items()}


def test_a_faint_collider_needs_a_model_that_holds(rng):
    sound = discover(study(rng, 0.0))
    assert set(sound.graph.directed_edges) == {("a", "c"), ("b", "c"), ("x", "z"), ("y", "z")}
    assert sound.effect("a", "c").identified

    result = discover(study(rng, 0.08))
    assert set(result.graph.directed_edges) == {("x", "z"), ("y", "z")}
    assert set(result.graph.undirected_edges) == {("a", "c"), ("b", "c")}
    assert result.edges["support"].min() > 0.95
    assert "2 more links had to be left undirected" in " ".join(result.notes)
    effect = result.effect("a", "c")
    assert not effect.identified and effect.low <= 0 and effect.high > 0.15
    assert result.effect("x", "z").identified


def test_no_effect_is_identified_along_an_undirected_edge(rng):
    result = discover(study(rng, 0.025))
    assert (
        0.5 < result.pairs.set_index(["source", "target"]).loc["a", "c"]["direction_support"] < 0.6
    )
    assert not result.effect("a", "c").identified and not result.effect("c", "a").identified


def test_an_exactly_independent_cause_keeps_its_faint_arrow(rng):
    data, arm = study(rng, 0.08), rng.integers(2, size=N)
    data |= {"arm": arm, "z": data["z"] + arm * (rng.random(N) < 0.2)}
    assert set(discover(data).graph.directed_edges) == {("arm", "z"), ("x", "z"), ("y", "z")}


def test_an_arrow_that_knowledge_directs_keeps_its_support_and_effect(rng):
    result = discover(study(rng, 0.08), knowledge={"randomised": ["a"]})
    edge = result.edges.set_index(["source", "target"]).loc["a", "c"]
    assert edge["direction_support"] == pytest.approx(edge["support"])
    assert result.effect("a", "c").identified


def test_redirected_graphs_are_classes_that_keep_their_arrows(rng):
    for _ in range(50):
        links = np.triu(rng.random((6, 6)) < 0.5, 1)
        arrows = links & (rng.random((6, 6)) < 0.4)
        pattern = _redirected(links | links.T, arrows, rng.random(6))
        assert np.array_equal(pattern | pattern.T, links | links.T)
        assert not (pattern.T & arrows).any()
        assert extend(pattern) is not None
