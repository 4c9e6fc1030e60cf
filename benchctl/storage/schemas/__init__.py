"""A JSON Schema for each file of a result folder."""
