from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from mc2vae_benchmarks.images.pendulum import TRUTH, Scenes, render
from mc2vae_plugin import discover, load
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.methods.causalvae import supervision
from mc2vae_plugin.methods.causalvae.graph import learn_concept_graph
from mc2vae_plugin.methods.causalvae.labels import read_labels
from mc2vae_plugin.methods.causalvae.reach import concept_reach

SIZE, SKY_ROWS = 12, 9
LABELS = Scenes.draw(600, 0).labels()
NEW = Scenes.draw(50, 1)


@pytest.fixture(scope="module")
def fitted():
    """A short training on small images, with shuffled labels of which some are unknown."""
    labels = LABELS.sample(frac=0.9, random_state=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervision, "_SCHEDULE", replace(supervision._SCHEDULE, rounds=7))
        return discover({"scene": render(LABELS, SIZE)}, method="causalvae", labels=labels)


def counterfactual(result, concept):
    before = render(NEW.labels(), SIZE)
    setting = LABELS[concept].mean() + LABELS[concept].std()
    after = result.model.counterfactual({"scene": before}, do={concept: 1.0})["scene"]
    return before, after, render(NEW.labels({concept: setting}), SIZE)


def test_the_graph_is_the_pendulums_and_the_latents_are_its_concepts(fitted):
    assert fitted.graph == TRUTH
    assert (fitted.latents.corrwith(LABELS) > 0.97).all()


def test_moving_the_light_moves_the_shadow(fitted):
    before, after, true = (images[:, SKY_ROWS:] for images in counterfactual(fitted, "light"))
    assert ((after - true) ** 2).sum() < 0.3 * ((before - true) ** 2).sum()


def test_moving_the_shadow_leaves_the_light_and_the_pendulum(fitted):
    before, after, true = counterfactual(fitted, "shadow_position")
    due = ((before - true) ** 2).sum()
    assert ((after - true) ** 2).sum() < 0.5 * due
    assert ((after - before)[:, :SKY_ROWS] ** 2).sum() < 0.05 * due


def test_a_saved_fit_answers_as_before(fitted, tmp_path):
    fitted.save(tmp_path / "fit")
    again = load(tmp_path / "fit")
    np.testing.assert_array_equal(again.model.sample(3)["scene"], fitted.model.sample(3)["scene"])
    assert again.effect("light", "shadow_position").estimate < -0.3


def test_a_linear_edge_stays_undirected_and_a_bystander_alone():
    a, noise, c = torch.randn(3, 300, generator=torch.Generator().manual_seed(0)).double()
    found = learn_concept_graph(torch.stack([a, 0.8 * a + 0.6 * noise, c], 1), torch.Generator())
    assert np.argwhere(found.adjacency).tolist() == [[0, 1], [1, 0]]


def test_a_column_belongs_to_the_concepts_that_draw_it():
    a, b, noise = torch.rand(3, 500, generator=torch.Generator().manual_seed(0)).double()
    x = torch.stack([a.sin(), a * b, noise, 0 * a], dim=1)
    reach = concept_reach(x, torch.stack([a, b], dim=1), is_cause=np.zeros(2, dtype=bool))
    assert reach.int().tolist() == [[1, 1, 1, 0], [0, 1, 1, 0]]


def test_an_array_of_labels_is_placed_by_position():
    table = read_labels(LABELS.to_numpy(), pd.RangeIndex(600)[::-1])
    assert list(table.columns) == ["concept1", "concept2", "concept3", "concept4"]
    np.testing.assert_allclose(table, (LABELS - LABELS.mean()) / LABELS.std(ddof=0))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"labels": LABELS.to_numpy()[:10]}, "each of the 600"),
        ({"labels": LABELS[["angle"]]}, "from 2 to"),
        ({"labels": LABELS.set_axis(range(1000, 1600))}, "index matches"),
        ({"labels": pd.concat([LABELS, LABELS])}, "several rows"),
        ({"labels": LABELS.assign(light="left")}, "'light' of labels= holds 'left'"),
        ({"labels": LABELS.assign(light=np.inf)}, "finite"),
        ({"labels": LABELS.assign(light=1)}, "'light' of labels= is constant"),
        ({"labels": LABELS, "decoder": "linear"}, "neural decoder"),
        ({"labels": LABELS, "covariates": LABELS[["angle"]]}, "no covariates"),
        ({}, "labels="),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        discover({"scene": render(LABELS, 4)}, method="causalvae", **keywords)
