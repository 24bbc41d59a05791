"""What a fit gives the user: edges, checks, uncertainty, queries and storage."""
