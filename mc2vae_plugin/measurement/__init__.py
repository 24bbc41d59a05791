"""Learn each channel's encoder and decoder, and the latents' free covariance."""
