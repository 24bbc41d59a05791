"""Learn how each column reaches the working scale: one file a kind of treatment."""
