"""The generative model and its inference, in torch: tensors and the ELBO, no user units."""
