"""Computes summaries and verdicts, as pure functions of records."""
