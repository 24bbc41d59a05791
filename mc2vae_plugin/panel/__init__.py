"""Studies with several visits a subject: what acts within a visit, and what on the next."""
