"""Ids and depths are recognised by what the columns hold, whatever their names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import FactorAnalysis

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.data.treatments.depth import _bic
from mc2vae_plugin.errors import InputError

N = 600


def treatments(data, **options):
    table = read_study(data, min_channels=1, **options)[1].table
    return dict(zip(table.column, table.treatment, strict=True))


def numbered(parts, *names):
    first, second = (
        part.set_axis(pd.RangeIndex(100, 160, name=name))
        for name, part in zip(names, parts.values(), strict=True)
    )
    return {"mri": first.reset_index(), "pet": second[::-1].reset_index()}


def test_numberings_under_two_names_are_not_read_as_measurements(parts):
    with pytest.raises(InputError, match="by 'nr', 'subject no'"):
        read_study(numbered(parts, "nr", "Subject No"))


@pytest.mark.parametrize("name", ["code", "scan_id"])
def test_tables_are_joined_on_numbers_that_they_share(name, parts, zscore):
    cohort, _ = read_study(numbered(parts, name, name.upper()))
    assert list(cohort.index) == list(range(100, 160))
    assert_allclose(cohort.sample.channels["pet"], zscore(parts["pet"]), atol=1e-9)


@pytest.mark.parametrize("width", [1, 3])
def test_ranks_are_not_ids(width, parts):
    data = {name: part.rank().set_axis([*"xyz"], axis=1) for name, part in parts.items()}
    cohort, _ = read_study({name: part.iloc[:, :width] for name, part in data.items()})
    assert list(cohort.index) == list(range(60))
    assert cohort.sample.channels["pet"].shape == (60, width)


@pytest.mark.parametrize("width", [7, 12])
def test_a_narrow_panel_loses_its_depth(width, rng):
    latent, depth = rng.normal(size=(2, N, 1))
    loadings = 0.6 * (-1) ** np.arange(width)
    x = rng.poisson(np.exp(np.linspace(1, 4, width) + latent * loadings + 0.6 * depth))
    cohort, schema = read_study({"x": x}, min_channels=1)
    assert set(schema.table.treatment) == {"counts"}
    assert np.abs(np.corrcoef(depth.T, cohort.sample.channels["x"].T)[0, 1:]).max() < 0.15


@pytest.mark.parametrize("private", [0, 0.3])
def test_a_latent_that_raises_all_counts_is_no_depth(private, rng):
    latent, other = rng.normal(size=(2, N, 1))
    rate = np.linspace(0, 2, 12) + latent * rng.uniform(0.5, 0.9, 12)
    x = rng.poisson(np.exp(rate + private * other * rng.normal(size=12)))
    assert set(treatments({"x": x}).values()) <= {"ordinal", "ranked", "censored"}


def test_columns_can_be_picked_by_mask_and_covariates_by_set(table):
    masks = {name: table.columns.str.startswith(name) for name in ("mri", "pet")}
    cohort, _ = read_study(table, masks, covariates={"age"}, missing=[None, np.nan])
    assert cohort.channels[1].columns == ("pet_1", "pet_2", "pet_3")
    assert cohort.covariates == ("age",)


@pytest.mark.parametrize("decimals", [1, 2])
def test_a_rounded_mean_score_is_dropped(decimals, rng):
    items = np.digitize(rng.normal(size=(N, 1)) + rng.normal(size=(N, 7)), [-1.5, -0.5, 0.5, 1.5])
    found = treatments({"x": np.c_[items.mean(axis=1).round(decimals), items]})
    assert list(found.values()) == ["dropped"] + 7 * ["ordinal"]


def test_precise_columns_are_all_kept(rng):
    x = rng.normal(size=(N, 1)) + 0.01 * rng.normal(size=(N, 9))
    assert set(treatments({"x": x}).values()) == {"continuous"}


def test_estimated_counts_lose_their_depth_but_assays_keep_their_latent(rng):
    latent, depth = rng.normal(size=(2, N, 1))
    rate = np.exp(np.linspace(0, 5, 80) + latent * rng.normal(0, 0.5, 80) + 0.6 * depth)
    estimated = rng.poisson(rate) * rng.uniform(0.9, 1.1, rate.shape)
    assert set(treatments({"x": estimated}).values()) == {"counts"}
    assay = 20 * np.exp(0.8 * latent + 0.7 * rng.normal(size=(N, 80)))
    assert "counts" not in treatments({"x": assay * (assay > 5)}).values()


@pytest.mark.parametrize("writer", ["numpy", "aligned", "r"])
def test_spaces_part_the_columns_of_a_file_without_other_marks(writer, parts, tmp_path, zscore):
    path, mri = tmp_path / "mri.txt", parts["mri"]
    if writer == "numpy":
        np.savetxt(path, mri)
    elif writer == "aligned":
        path.write_text(mri.to_string(index=False))
    else:
        mri.rename(index=str).to_csv(path, sep=" ", index_label=False, quoting=2)
    cohort, _ = read_study({"mri": path, "pet": parts["pet"].to_numpy()})
    assert_allclose(cohort.sample.channels["mri"], zscore(mri), atol=1e-9)


def test_whole_number_assays_keep_their_level(rng):
    level, contrast = rng.normal(size=(2, N, 1))
    # Three readings each of two pressures vary far less than counts would.
    logs = np.repeat([4.8, 4.2], 3) + 0.13 * level + 0.08 * contrast * np.repeat([1, -1], 3)
    pressures = np.exp(logs + 0.03 * rng.normal(size=(N, 6))).round()
    logs = rng.normal(16, 1, 60) + 0.6 * level + contrast * rng.normal(0, 0.4, 60)
    intensities = np.exp(logs + 0.5 * rng.normal(size=(N, 60))).round()
    raised = rng.poisson(np.exp(rng.uniform(1, 3, 40) + level * rng.uniform(0.4, 0.9, 40)))
    for x in (pressures, intensities, intensities * (rng.random((N, 60)) > 0.15), raised):
        assert "counts" not in treatments({"x": x}).values()


def test_a_level_that_could_be_depth_or_signal_must_be_declared(rng):
    level, contrast = rng.normal(size=(2, N, 1))
    logs = rng.normal(7, 0.3, 60) + 0.6 * level + contrast * rng.normal(0, 0.4, 60)
    x = np.exp(logs + 0.4 * rng.normal(size=(N, 60))).round()
    with pytest.raises(InputError, match=r'column_types={"x": "counts"} or {"x": "log"}'):
        treatments({"x": x})
    assert set(treatments({"x": x}, column_types={"x": "counts"}).values()) == {"counts"}


def test_the_fit_of_a_factor_model_agrees_with_scikit_learn(rng):
    x = rng.normal(size=(N, 2)) @ rng.uniform(0.3, 1, (2, 8)) + rng.normal(size=(N, 8))
    z = stats.zscore(x)
    deviance = -2 * FactorAnalysis(1, tol=1e-6).fit(z).score(z) - 8 * np.log(2 * np.pi)
    assert_allclose(_bic(z.T @ z / N, N, np.empty((8, 0)), 1), N * deviance + 8 * np.log(N))
