"""Work out whose each row is, and join the tables on that."""
