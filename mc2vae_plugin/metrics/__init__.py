"""Scores for graphs, supports and latents, against the truth or against each other."""

from mc2vae_plugin.metrics.claims import Claims, Truth, check_claims
from mc2vae_plugin.metrics.comparison import (
    Comparison,
    adjustment_distance,
    compare,
    equivalence_class,
)
from mc2vae_plugin.metrics.latents import latent_recovery

__all__ = [
    "Claims",
    "Comparison",
    "Truth",
    "adjustment_distance",
    "check_claims",
    "compare",
    "equivalence_class",
    "latent_recovery",
]
