"""From the channels' evidence to a graph: score, search and orient."""
