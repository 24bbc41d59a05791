"""Everything that is trained by gradient descent: neural channels, the preprint and CausalVAE."""
