"""Summaries and verdicts: pure functions of records."""
