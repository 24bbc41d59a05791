"""Multi-channel data with a known graph."""

from mc2vae_plugin.simulate.design import Design
from mc2vae_plugin.simulate.random_study import observe, simulate
from mc2vae_plugin.simulate.simulated import Simulated

__all__ = ["Design", "Simulated", "observe", "simulate"]
