"""Accuracy beside its targets: each section plans runs, and turns them into verdicts."""
