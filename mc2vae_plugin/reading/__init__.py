"""Turn each form of input, in memory or on disk, into tables."""
