"""Public cohorts and trials, scored against the order of their measurements."""
