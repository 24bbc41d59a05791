"""Checks of a fit: how well each channel is measured, and where the model strains."""
