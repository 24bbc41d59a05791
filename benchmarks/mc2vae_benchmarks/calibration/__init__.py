"""How far intervals, checks, bootstrap support and imputations can be trusted."""
