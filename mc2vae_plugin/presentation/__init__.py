"""A result for people and for other programs: pictures, the report and graph files."""
