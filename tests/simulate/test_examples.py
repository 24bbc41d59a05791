import json

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import discover
from mc2vae_plugin.data.channels_file import read_channels_file
from mc2vae_plugin.metrics import compare
from mc2vae_plugin.simulate import dementia_cohort, demo_cohort, omics_study


def test_summaries_mislead_pc_on_the_demo():
    extra = []
    for seed in range(5):
        study = demo_cohort(seed)
        extra.append(compare(discover(study.data, method="pc"), study.truth).extra)
    assert min(extra) >= 1 and np.mean(extra) >= 2


def test_the_dementia_cohort_has_the_troubles_of_a_real_one():
    study = dementia_cohort(0)
    no_pet = study.data["pet"].isna().all(axis=1)
    assert no_pet.mean() == pytest.approx(1 / 3, abs=0.01)
    assert study.latents["cognition"][no_pet].mean() < -0.4
    mmse = study.data["cognition"]["mmse"]
    assert mmse.max() == 30 and (mmse == 30).mean() > 0.1
    mri = study.data["mri"]
    head_size = np.linalg.svd((mri - mri.mean()) / mri.std(), full_matrices=False)[0][:, 0]
    assert abs(np.corrcoef(head_size, study.latents["mri"])[0, 1]) < 0.7


def test_the_omics_study_is_overdispersed_with_correlated_depths():
    study = omics_study(0)
    counts = study.data["mirna"]
    assert (counts.var() / counts.mean()).median() > 2
    depths = pd.DataFrame({name: np.log(table.sum(axis=1)) for name, table in study.data.items()})
    assert depths.corr().min(axis=None) > 0.4


def test_files_by_channel_hold_the_study(tmp_path):
    study = dementia_cohort(0)
    study.write_by_channel(tmp_path)
    pet = pd.read_csv(tmp_path / "pet.csv", dtype={"subject": str}, index_col="subject")
    pd.testing.assert_frame_equal(pet, study.data["pet"].dropna())
    assert read_channels_file(tmp_path / "channels.json")["covariates"] == ["age", "sex", "site"]
    edges = json.loads((tmp_path / "reference.json").read_text())["edges"]
    assert ["vascular", "mri"] in edges and len(edges) == 5
