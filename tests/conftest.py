import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin.graph.equivalence import colliders, extend, propagate


def _members(graph):
    """Yield every DAG that `graph` stands for. There can be factorially many."""
    if extend(graph) is None:
        return
    graph = propagate(graph)
    lines = np.argwhere(graph & graph.T)
    if not len(lines):
        yield graph
        return
    a, b = lines[0]
    for dropped in ((b, a), (a, b)):
        narrowed = graph.copy()
        narrowed[dropped] = False
        if not (colliders(narrowed) & ~colliders(graph)).any():
            yield from _members(narrowed)


@pytest.fixture(scope="session")
def members():
    """The slow listing of a class, against which the shortcuts are checked."""
    return _members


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
