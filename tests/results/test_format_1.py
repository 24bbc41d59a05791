"""Results saved by version 0.1.0, beside what that version read from them. Never remake them.

Each was fitted to a few hundred simulated subjects with a -> c <- b.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import load

FOLDER = Path(__file__).with_name("format-1")


@pytest.fixture(params=["linear", "gaps-and-covariates", "curved", "neural", "baseline"])
def saved(request):
    expected = json.loads((FOLDER / f"{request.param}.json").read_text())
    return load(FOLDER / f"{request.param}.mc2vae"), expected


def assert_same_answers(result, expected):
    edges = pd.DataFrame(expected["edges"])
    found = result.edges[edges.columns]
    pd.testing.assert_frame_equal(found, edges, check_dtype=False, rtol=0, atol=1e-4)
    assert result.effect("a", "c").estimate == pytest.approx(expected["effect"], abs=1e-4)
    assert len(result.latents) == result.n_subjects == expected["subjects"]
    np.testing.assert_allclose(result.latents.head(3), expected["latents"], atol=1e-7)
    assert result.has_model == ("rows" in expected)
    if result.has_model:
        encoded = result.model.encode(pd.DataFrame(**expected["rows"]).fillna(np.nan))
        np.testing.assert_allclose(encoded, expected["encodings"], atol=1e-5)


def test_it_gives_the_answers_that_it_gave(saved):
    assert_same_answers(*saved)


def test_it_can_be_saved_again(saved, tmp_path):
    result, expected = saved
    result.save(tmp_path / "again")
    assert_same_answers(load(tmp_path / "again"), expected)


def test_its_tables_and_checks_are_whole(saved):
    result, _ = saved
    nodes = result.graph.nodes
    assert "a -> c" in repr(result)
    assert list(result.diagnostics.channels.index) == nodes
    assert all(isinstance(message, str) for message in result.diagnostics.messages)
    assert set(nodes) <= set(result.columns["channel"])
    assert len(result.pairs) == len(nodes) * (len(nodes) - 1)
    assert result.curves().empty != result.edges["curved"].any()
    if result.has_model:
        assert set(nodes) <= set(result.model.sample(3))
