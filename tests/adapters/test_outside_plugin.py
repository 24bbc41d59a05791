import pytest

from mc2vae_plugin import discover
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.registry import available_methods

MODULE = """
import numpy as np
from mc2vae_adapters.summaries import summarise
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.methods.contract import Fit

def fit(cohort, *, step=1):
    m = len(cohort.names)
    return Fit(Graph(cohort.names, np.roll(np.eye(m), step, axis=1)), summarise(cohort).values)
"""
INSTALLED_FILES = {
    "ring_method.py": MODULE,
    "ring-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: ring\nVersion: 1\n",
    "ring-1.dist-info/entry_points.txt": "[mc2vae_plugin.methods]\nring = ring_method:fit\n",
}


def test_an_installed_package_adds_a_method(tmp_path, monkeypatch, clean):
    with pytest.raises(InputError, match="ring"):
        discover(clean.data, method="ring")

    (tmp_path / "ring-1.dist-info").mkdir()
    for name, text in INSTALLED_FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)

    assert "ring" in available_methods()
    result = discover(clean.data, method="ring", step=2)
    assert ("tau", "memory") in result.graph.directed_edges
    assert list(result.edges["oriented_by"]) == ["ring"] * 5  # a cycle is still a result
