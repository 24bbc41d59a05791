"""Each flaw is in the data as its design says, measured by plain regression."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.simulate import Design, simulate

BASE = Design(subjects=10_000, channels=4, edges=3, columns=(4, 4), reliability=(0.9, 0.9))


def draw(seed=0, **changes):
    return simulate(replace(BASE, **changes), seed)


def regress(y, x):
    """Return the slopes and the residuals."""
    x = np.column_stack([x, np.ones(len(x))])
    coefficients = np.linalg.lstsq(x, np.asarray(y))[0]
    return coefficients[:-1], np.asarray(y) - x @ coefficients


def noise_of(study):
    return study.latents - study.latents @ study.weights


def errors_of(study):
    """Each column's residual on its own latent, in the column's standard deviations."""
    parts = [regress(x / x.std(), study.latents[name])[1] for name, x in study.data.items()]
    return np.hstack(parts)


def correlated(values):
    return np.triu(np.abs(np.corrcoef(values, rowvar=False)) > 0.06, 1)


def test_weak_edges_are_log_uniform():
    design = {"subjects": 300, "channels": 30, "edges": 300, "edge_size": (0.01, 1.0)}
    study = draw(**design, edge_spread="log-uniform")
    sizes = (study.weights.abs() / noise_of(study).std()).to_numpy()
    quartiles = np.quantile(np.log10(sizes[sizes > 0]), [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quartiles, [-1.5, -1, -0.5], atol=0.15)


@pytest.mark.parametrize(("causes", "children"), [(2, 2), (1, 3)])
def test_hidden_causes_correlate_the_noise_of_their_channels_alone(causes, children):
    study = draw(hidden_causes=causes, hidden_children=children)
    members = np.array([np.isin(study.dag.nodes, cause) for cause in study.hidden_causes])
    assert members.sum(axis=1).tolist() == [children] * causes
    siblings = np.triu(members.T @ members, 1)
    np.testing.assert_array_equal(correlated(noise_of(study)), siblings)
    assert children > 2 or not (siblings * (study.dag.adjacency + study.dag.adjacency.T)).any()


def test_a_shared_error_joins_two_columns_of_different_channels():
    errors = errors_of(draw(shared_errors=3))
    first, second = np.nonzero(correlated(errors))
    assert len(first) == 3 and (first // 4 != second // 4).all()
    # Each column's variance grows to 1 + 0.8², of which 0.8² is shared.
    np.testing.assert_allclose(np.cov(errors.T)[first, second], 0.64 / 1.64, atol=0.03)


def test_leaky_columns_load_on_one_other_latent():
    study = draw(edges=0, leaky_columns=0.5, columns=(20, 20))
    loadings = np.abs(regress(errors_of(study), study.latents)[0])
    leaks = loadings > 0.05
    assert leaks.sum(axis=0).max() == 1 and 30 <= leaks.sum() <= 50
    assert loadings[leaks].min() > 0.08 and loadings.max() < 0.31


def test_outliers_are_the_same_few_subjects_in_every_channel():
    study = draw(outliers=0.01, reliability=(0.9999, 0.9999))
    scores = pd.DataFrame({name: x.iloc[:, 0] for name, x in study.data.items()})
    slopes = {name: (scores[name].diff() / x.diff()).median() for name, x in study.latents.items()}
    off = scores / pd.Series(slopes) - study.latents
    off -= off.median()
    far = off[off.abs().max(axis=1) > 0.2]
    assert 90 <= len(far) <= 100 and far.std(axis=1).max() < 0.1
    assert far["c1"].std() == pytest.approx(3, abs=0.6)


def test_lasting_shares_are_the_correlations_between_visits():
    study = draw(subjects=5000, visits=2, lasting_noise=0.81, lasting_error=0.25)
    assert study.declarations == {"groups": "person"}
    assert study.design_columns["person"].tolist()[:4] == [1, 1, 2, 2]
    for values, share in ((noise_of(study).to_numpy(), 0.81), (errors_of(study), 0.25)):
        lasting = (values[::2] * values[1::2]).mean(axis=0) / values.var(axis=0)
        np.testing.assert_allclose(lasting, share, atol=0.05)


def test_sites_shift_and_rescale_noise_and_columns():
    study = draw(sites=5)
    for values in (noise_of(study), pd.DataFrame(errors_of(study))):
        by_site = (values / values.std()).groupby(study.design_columns["site"])
        assert by_site.mean().std().mean() > 0.2 and by_site.std().std().mean() > 0.07


def test_arms_shift_their_targets_and_every_second_cuts_its_causes():
    study = draw(edges=6, arms=4)
    arm, targets = study.design_columns["arm"], study.declarations["targets"]
    assert targets["control"] == [] and len({name for x in targets.values() for name in x}) == 4
    for number in range(1, 5):
        (target,) = targets[f"arm_{number}"]
        latents, weights = study.latents[arm == f"arm_{number}"], study.weights[target]
        slopes, residuals = regress(latents[target], latents.loc[:, weights != 0])
        np.testing.assert_allclose(slopes, weights[weights != 0] * (number % 2), atol=0.1)
        noise = latents[target] - latents @ weights * (number % 2)
        control = noise_of(study).loc[arm == "control", target]
        assert 0.9 < abs(noise.mean() - control.mean()) / residuals.std() < 2.1


def test_a_panel_follows_its_lagged_weights():
    study = draw(subjects=300, visits=120, lagged_edges=3, columns=(1, 1))
    lagged = study.lagged_weights.to_numpy()
    cross = (lagged != 0) & ~np.eye(4, dtype=bool)
    assert cross.sum() == 3 and (cross & cross.T).sum() == 2 and lagged.diagonal().all()
    assert study.declarations == {"id": "person", "time": "visit"}
    latents = study.latents.to_numpy().reshape(300, 120, 4)
    latents = latents - latents.mean(axis=0)  # drift
    within = latents - latents.mean(axis=1, keepdims=True)  # traits
    noise = within[:, 1:] @ (np.eye(4) - study.weights.to_numpy())
    slopes, _ = regress(noise.reshape(-1, 4), within[:, :-1].reshape(-1, 4))
    spread = within.std(axis=(0, 1))
    np.testing.assert_allclose((slopes - lagged) * spread[:, None] / spread, 0, atol=0.03)


def test_those_who_drop_out_stay_away():
    rows = draw(subjects=5000, visits=4, dropout=0.2).design_columns
    np.testing.assert_allclose(rows["visit"].value_counts() / 5000, 0.8 ** np.arange(4), atol=0.02)
    assert (rows.groupby("person").cumcount() + 1 == rows["visit"]).all()


def test_the_design_is_declared_or_else_a_covariate(tmp_path):
    study = draw(subjects=30, arms=1, hidden_causes=1)
    assert study.arguments()["conditions"] == "arm" and "arm" in study.arguments()["data"]
    plain = study.arguments(declare=False)
    assert plain["covariates"] == ["arm"] and not {"conditions", "targets"} & set(plain)
    study.write(tmp_path)
    assert "arm" in pd.read_csv(tmp_path / "data.csv")
    assert json.loads((tmp_path / "channels.json").read_text())["conditions"] == "arm"
    assert len(json.loads((tmp_path / "reference.json").read_text())["hidden_causes"]) == 1


@pytest.mark.parametrize(
    "changes", [{"hidden_causes": 4}, {"lagged_edges": 2}, {"sites": 2, "arms": 1}, {"outliers": 1}]
)
def test_an_impossible_design_is_refused(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        replace(BASE, **changes)
