"""The command speaks of flags, and says why a first run is slow."""

import json
import sys

import numba

from mc2vae_plugin.cli import compiling


def test_advice_names_flags_and_leaves_quoted_names_alone(study, table, run):
    table.assign(genes_0=["id=", *table.genes_0[1:]]).to_csv("data.csv")
    message = run("discover data.csv --channels channels.json", code=2).stderr
    assert "also 'id='" in message
    assert "declare them in --missing," in message
    assert "so in --type." in message


def test_channels_may_be_named_in_another_case(study, run):
    line = "discover data.csv --channels channels.json --json --latents DIET=1"
    edges = json.loads(run(f"{line} --require 'Genes ' SYMPTOMS").stdout)["edges"]
    assert ("genes", "symptoms") in [(edge["source"], edge["target"]) for edge in edges]


def test_compiling_is_announced_once_and_only_when_it_happens(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    double = numba.njit(lambda x: 2 * x)
    for lines in (1, 0):
        with compiling.announced():
            double(1), double(1.0)
        assert capsys.readouterr().err.count("Compiling") == lines
