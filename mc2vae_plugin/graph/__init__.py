"""Graphs between channels, their equivalence classes, and what the user knows about them."""

from mc2vae_plugin.graph.graph import Graph, Mark

__all__ = ["Graph", "Mark"]
