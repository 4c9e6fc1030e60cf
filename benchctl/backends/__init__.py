"""A file per backend. They are loaded in workers only."""
