"""Graphs between channels, and their equivalence classes."""

from mc2vae_plugin.graph.graph import Graph

__all__ = ["Graph"]
