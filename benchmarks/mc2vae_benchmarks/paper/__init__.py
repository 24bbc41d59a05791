"""The preprint's experiments, rerun."""
