from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.simulate import Design, simulate
from mc2vae_plugin.simulate.columns import noise_scale

SMALL = Design(subjects=4000, channels=5, edges=6, columns=(6, 10))


def regress(outcome, predictors):
    """Return the slopes and R² of least squares with an intercept."""
    x = np.column_stack([np.ones(len(outcome)), predictors])
    slopes = np.linalg.lstsq(x, outcome)[0]
    return slopes[1:], 1 - np.var(outcome - x @ slopes) / np.var(outcome)


def test_a_seed_fixes_the_study():
    first, again, other = (simulate(SMALL, seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.data["c3"], again.data["c3"])
    assert first.dag == again.dag != other.dag


@pytest.mark.parametrize("latents", [(1, 1), (1, 3)])
def test_weights_are_the_regression_of_each_latent_on_its_parents(latents):
    study = simulate(replace(SMALL, latents=latents, subjects=20_000), 3)
    assert len(study.dag.directed_edges) == 6
    assert nx.is_directed_acyclic_graph(study.dag.to_networkx())
    np.testing.assert_allclose(study.latents.std(ddof=0), 1)
    joined = study.weights.stack().loc[lambda w: w != 0].index
    assert {(a[:2], b[:2]) for a, b in joined} == set(study.dag.directed_edges)
    for name, weights in study.weights.items():
        parents = weights[weights != 0]
        slopes, _ = regress(study.latents[name], study.latents[parents.index])
        np.testing.assert_allclose(slopes, parents, atol=0.03)


@pytest.mark.parametrize("private", [0, 2])
def test_reliability_is_the_r_squared_of_the_latent_on_its_columns(private):
    study = simulate(replace(SMALL, reliability=(0.7, 0.7), private_factors=private), 0)
    for name, table in study.data.items():
        assert regress(study.latents[name], table)[1] == pytest.approx(0.7, abs=0.025)


def test_noise_scale_matches_the_closed_form():
    # Four unit loadings give a signal-to-noise ratio of 4 / scale², which is 1 at scale 2.
    assert noise_scale(np.ones((4, 1)), np.ones((4, 0)), np.ones(4), 0.5) == pytest.approx(2)


def test_neither_position_nor_r_squared_gives_the_order_away():
    forward, rising = [], []
    for seed in range(40):
        study = simulate(Design(subjects=300, columns=(1, 1)), seed)
        explained = np.linalg.inv(study.latents.corr()).diagonal()
        for cause, effect in np.argwhere(study.dag.adjacency):
            forward.append(cause < effect)
            rising.append(explained[cause] < explained[effect])
    assert np.mean(forward) == pytest.approx(0.5, abs=0.1)
    assert np.mean(rising) == pytest.approx(0.5, abs=0.15)


def test_only_skewed_or_curved_data_are_scored_against_the_dag():
    pair = Design(subjects=4000, channels=2, edges=1)
    assert simulate(pair).truth.undirected_edges == [("c1", "c2")]
    skewed, curved = (
        simulate(replace(pair, **k)) for k in ({"noise": "skewed"}, {"mechanism": "curved"})
    )
    assert skewed.truth == skewed.dag and curved.truth == curved.dag
    assert stats.normaltest(skewed.latents).pvalue.min() < 1e-6
    cause, effect = (curved.latents[name] for name in curved.dag.directed_edges[0])
    assert regress(effect, np.vander(cause, 6))[1] > regress(effect, cause)[1] + 0.01


def test_channels_go_absent_as_the_first_one_rises():
    study = simulate(replace(SMALL, absent_channels=0.25, absent_cells=0.05), 0)
    assert study.data["c1"].isna().to_numpy().mean() == pytest.approx(0.05, abs=0.005)
    absent = study.data["c2"].isna().all(axis=1)
    assert absent.mean() == pytest.approx(0.25, abs=0.005)
    assert study.latents["c1"][absent].mean() > 0.4


def test_covariates_reach_columns_beyond_the_latent():
    study = simulate(replace(SMALL, covariates=2, edges=0), 0)
    assert max(regress(s, study.covariates)[1] for _, s in study.latents.items()) > 0.1
    latent, both = study.latents["c1"], study.covariates.join(study.latents["c1"])
    assert (
        max(regress(x, both)[1] - regress(x, latent)[1] for _, x in study.data["c1"].items()) > 0.03
    )


def test_kinds_of_measurement():
    ordinal, counts, warped = (
        simulate(replace(SMALL, measurement=kind, reliability=(0.95, 0.95)), 0)
        for kind in ("ordinal", "counts", "warped")
    )
    assert set(np.unique(ordinal.data["c1"])) == {1, 2, 3, 4, 5}
    assert (counts.data["c1"] % 1 == 0).all(axis=None) and counts.data["c1"].min(axis=None) == 0
    latent = warped.latents["c1"]
    bends = [
        regress(x, np.vander(latent, 6))[1] - regress(x, latent)[1]
        for _, x in warped.data["c1"].items()
    ]
    assert max(bends) > 0.2


@pytest.mark.parametrize(
    "change",
    [{"edges": 46}, {"reliability": (0.5, 1.0)}, {"noise": "pink"}, {"private_factors": 5}],
)
def test_an_impossible_design_is_refused_by_name(change):
    with pytest.raises(InputError, match=next(iter(change))):
        Design(**change)
