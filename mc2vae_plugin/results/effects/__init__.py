"""Weights of edges and total effects, with their uncertainty."""
