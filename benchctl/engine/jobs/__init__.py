"""Measures several cases at once, each in a job with physical cores of its own."""
