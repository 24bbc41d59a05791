import importlib
import sys

import pytest
from numba.core import caching

CALLEE = """
from typing import NamedTuple
from mc2vae_plugin.kernels import kernel
class {record}(NamedTuple):
    x: int
Record = {record}
@kernel
def step(x):
    return x + {step}
"""
CALLER = """
from callee import Record, step
from mc2vae_plugin.kernels import kernel
@kernel
def run(record):
    return step(record.x)
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Write two modules of kernels, and import them as a new process would."""
    from mc2vae_plugin import kernel_cache

    def forget():
        kernel_cache._digest.cache_clear()
        importlib.invalidate_caches()
        for name in ("caller", "callee"):
            sys.modules.pop(name, None)

    def run(step=1, record="First"):
        (tmp_path / "callee.py").write_text(CALLEE.format(step=step, record=record))
        forget()
        caller = importlib.import_module("caller")
        return caller.run(caller.Record(10)), bool(caller.run.stats.cache_hits)

    (tmp_path / "caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path / "cache"))
    yield run
    forget()


def test_a_kernel_is_reused_until_anything_that_it_calls_changes(checkout, tmp_path):
    assert checkout() == (11, False)
    assert checkout() == (11, True)
    assert checkout(step=2, record="Renamed") == (12, False)
    assert len(list(tmp_path.rglob("caller.*.nbi"))) == 1


def test_with_nowhere_to_write_a_kernel_still_runs(checkout, monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert checkout() == (11, False)
