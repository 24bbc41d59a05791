"""Run methods x scenarios x seeds: plan -> runner -> workers -> trial -> store."""
