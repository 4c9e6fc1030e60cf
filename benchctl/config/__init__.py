"""Turns what people type, and their suites' files, into checked settings."""
