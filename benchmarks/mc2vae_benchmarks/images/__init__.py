"""Benchmarks of neural channels and CausalVAE, on scenes that are drawn here."""
