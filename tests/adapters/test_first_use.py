"""Toolkits do their damage on import, so only a new process can show it."""

import os
import subprocess
import sys

SCRIPT = """
import logging, os, random, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np, torch
from mc2vae_plugin import discover
import mc2vae_adapters.summaries, mc2vae_plugin.methods.contract

def state():
    return (torch.get_default_dtype(), logging.root.level, list(logging.root.handlers),
            list(warnings.filters), warnings.formatwarning, random.getstate(),
            os.environ["CUDA_VISIBLE_DEVICES"])

def run(method):
    return discover(np.random.default_rng(0).random((50, 3)), method=method)

before = state()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(run, ["notears", "pc", "lingam", "boss", "ges", "r2sort", "notears"]))
mc2vae_adapters.cdt.MC2VAEModel()
assert state() == before, [a == b for a, b in zip(before, state())]
"""


def test_first_use_from_threads_is_silent_and_leaves_the_process_as_it_was():
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
