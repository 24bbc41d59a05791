"""The usual methods, each run on one summary a channel. One file a method."""
