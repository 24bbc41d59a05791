"""Ids, category codes and depths are recognised by what the columns hold, whatever their names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.data.treatments.groups import _lack_of_fit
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


def test_a_covariate_is_a_category_if_no_line_fits_its_effect(rng):
    clinic, visits = rng.integers(1, 6, (2, N))
    shift = np.array([0, 1, -1, 0.5, -0.5, 0])[clinic] + 0.5 * visits
    data = {"x": shift[:, None] + rng.normal(size=(N, 4))}
    known = pd.DataFrame({"clinic": np.where(np.arange(N) < 9, -99, clinic), "visits": visits})
    found = treatments(data, covariates=known)
    assert (found["clinic"], found["visits"]) == ("categorical", "continuous")
    cohort, schema = read_study(data, covariates=known, min_channels=1)
    assert len(cohort.covariates) == 4 + 1
    assert any("-99" in note for note in schema.notes)
    assert_allclose(schema.prepare(data, known).cohort.sample.covariates, cohort.sample.covariates)
    declared = treatments(data, covariates=known, column_types={"clinic": "continuous"})
    assert declared["clinic"] == "continuous"


def test_lack_of_fit_is_the_textbook_test(rng):
    code, x = rng.integers(0, 4, 50), rng.normal(size=50)
    levels = np.arange(4.0)
    within = sum(((x[code == k] - x[code == k].mean()) ** 2).sum() for k in levels)
    by_line = ((x - np.polyval(np.polyfit(code, x, 1), code)) ** 2).sum()
    expected = stats.f.sf((by_line - within) / 2 / (within / 46), 2, 46)
    assert_allclose(_lack_of_fit(1.0 * (levels[:, None] == code), levels, x[:, None]), expected)


def test_a_narrow_panel_loses_its_depth(rng):
    latent, depth = rng.normal(size=(2, N, 1))
    x = rng.poisson(np.exp(np.linspace(1, 4, 12) + latent * rng.normal(0, 0.6, 12) + 0.6 * depth))
    cohort, schema = read_study({"x": x}, min_channels=1)
    assert set(schema.table.treatment) == {"counts"}
    assert np.abs(np.corrcoef(depth.T, cohort.sample.channels["x"].T)[0, 1:]).max() < 0.15


@pytest.mark.parametrize("private", [0, 0.3])
def test_a_latent_that_raises_all_counts_is_no_depth(private, rng):
    latent, other = rng.normal(size=(2, N, 1))
    rate = np.linspace(0, 2, 12) + latent * rng.uniform(0.5, 0.9, 12)
    x = rng.poisson(np.exp(rate + private * other * rng.normal(size=12)))
    assert set(treatments({"x": x}).values()) == {"ordinal"}


def test_columns_can_be_picked_by_mask_and_covariates_by_set(table):
    masks = {name: table.columns.str.startswith(name) for name in ("mri", "pet")}
    cohort, _ = read_study(table, masks, covariates={"age"}, missing=[None, np.nan])
    assert cohort.channels[1].columns == ("pet_1", "pet_2", "pet_3")
    assert cohort.covariates == ("age",)


@pytest.mark.parametrize(("bend", "expected"), [(0, ("age",)), (0.4, ("age", "age^2"))])
def test_a_covariate_gets_a_square_only_if_its_effect_is_curved(bend, expected, rng, zscore):
    age = rng.normal(size=N)
    data = {"x": (age + bend * age**2)[:, None] + rng.normal(size=(N, 4))}
    known = pd.DataFrame({"age": 70 + 8 * age})
    cohort, schema = read_study(data, covariates=known, min_channels=1)
    assert cohort.covariates == expected
    inside = np.abs(zscore(age)) < 4
    powers = np.vander(age, len(expected) + 1)[inside]
    assert np.linalg.lstsq(powers, cohort.sample.covariates[inside])[1].max() < 1e-12
    loaded = Schema.from_state(*schema.state())
    assert_allclose(loaded.prepare(data, known).cohort.sample.covariates, cohort.sample.covariates)
    assert loaded.prepare(data).cohort.sample.covariates.shape == (N, len(expected))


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


def test_subjects_who_are_zero_throughout_are_pointed_out(rng):
    x = 100 + 10 * (rng.normal(size=(N, 1)) + rng.normal(size=(N, 4)))
    x[:90] = 0
    (note,) = read_study({"x": x}, min_channels=1)[1].notes
    assert note.startswith("90 subjects are 0 in every column of channel 'x'")
    assert not read_study({"x": x}, missing=[0], min_channels=1)[1].notes
