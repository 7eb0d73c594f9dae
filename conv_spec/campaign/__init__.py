"""A whole check: its units of work, its jobs, and the report of what they found."""
