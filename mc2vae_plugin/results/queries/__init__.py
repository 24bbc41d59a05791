"""Questions put to the generative model: encode, impute, intervene."""
