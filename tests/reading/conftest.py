import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """Sixty subjects: two channels of three columns, and two covariates."""
    names = [f"{channel}_{k}" for channel in ("mri", "pet") for k in (1, 2, 3)]
    values = rng.normal(size=(60, 1)) + rng.normal(size=(60, 6))
    frame = pd.DataFrame((values * [1, 10, 900, 1, 1, 1] + 5).round(4), columns=names)
    return frame.assign(
        age=rng.uniform(50, 90, 60).round(1), site=rng.choice(["Zürich", "Lyon"], 60)
    )


@pytest.fixture
def parts(table):
    return {"mri": table.filter(like="mri"), "pet": table.filter(like="pet")}


@pytest.fixture
def zscore():
    def standardise(values):
        values = np.asarray(values, dtype=float)
        return (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)

    return standardise
