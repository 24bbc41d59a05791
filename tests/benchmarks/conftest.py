import os

import pytest

METHODS = """
import time
import numpy as np
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.methods.contract import Fit

calls = []

def empty(cohort):
    if not calls:  # like compiling, a cost of the first call alone
        time.sleep(1.5)
    calls.append(1)
    size = len(cohort.names)
    latents = np.random.default_rng(0).normal(size=(len(cohort), size))
    return Fit(Graph(cohort.names, np.zeros((size, size))), latents)

def broken(cohort):
    raise ArithmeticError("first line\\nsecond line")

def stuck(cohort):
    time.sleep(3600)
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Install the outside methods `empty`, `broken` and `stuck`, and return their source file."""
    site = tmp_path / "site"
    (info := site / "toy_methods-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy-methods\nVersion: 1\n")
    points = [f"{name} = toy_methods:{name}" for name in ("empty", "broken", "stuck")]
    (info / "entry_points.txt").write_text("\n".join(["[mc2vae_plugin.methods]", *points]))
    (source := site / "toy_methods.py").write_text(METHODS)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    return source
