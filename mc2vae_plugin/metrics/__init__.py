"""Scores for graphs, supports and latents, against the truth or against each other."""

from mc2vae_plugin.metrics.calibration import calibration_curve, check_pairs
from mc2vae_plugin.metrics.claims import Claims, Truth, check_claims
from mc2vae_plugin.metrics.comparison import (
    Comparison,
    adjustment_distance,
    compare,
    equivalence_class,
)
from mc2vae_plugin.metrics.latents import latent_recovery
from mc2vae_plugin.metrics.replication import Agreement, agreement

__all__ = [
    "Agreement",
    "Claims",
    "Comparison",
    "Truth",
    "adjustment_distance",
    "agreement",
    "calibration_curve",
    "check_claims",
    "check_pairs",
    "compare",
    "equivalence_class",
    "latent_recovery",
]
