import numpy as np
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
