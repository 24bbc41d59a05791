"""Sources of benchmark data: simulated families, published networks and folders of real data."""

from mc2vae_benchmarks.scenarios.families import FAMILIES, ROUGH_FAMILIES
from mc2vae_benchmarks.scenarios.scenario import BUILT_IN, Scenario, make

__all__ = ["BUILT_IN", "FAMILIES", "ROUGH_FAMILIES", "Scenario", "make"]
