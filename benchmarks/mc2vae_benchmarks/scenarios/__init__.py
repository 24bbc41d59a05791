"""Named sources of benchmark data."""

import zlib

from mc2vae_benchmarks.scenarios.families import FAMILIES
from mc2vae_plugin.simulate import Simulated, simulate

__all__ = ["FAMILIES", "make"]


def make(name: str, seed: int) -> Simulated:
    """Draw one study of a family."""
    return simulate(FAMILIES[name], [seed, zlib.crc32(name.encode())])
