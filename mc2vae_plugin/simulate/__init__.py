"""Multi-channel data with a known graph."""

from mc2vae_plugin.simulate.design import Design
from mc2vae_plugin.simulate.examples import dementia_cohort, demo_cohort, omics_study
from mc2vae_plugin.simulate.random_study import observe, simulate
from mc2vae_plugin.simulate.simulated import Simulated

__all__ = [
    "Design",
    "Simulated",
    "dementia_cohort",
    "demo_cohort",
    "observe",
    "omics_study",
    "simulate",
]
