"""CausalVAE: latents that are labelled concepts, and the graph between them."""
