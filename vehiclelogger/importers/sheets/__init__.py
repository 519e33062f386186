"""CSV files as people save them: where the table is, what its headings mean, and its numbers and times."""
