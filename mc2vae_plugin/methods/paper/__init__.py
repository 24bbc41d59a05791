"""The preprint's method, as published: its network and its training loop."""
