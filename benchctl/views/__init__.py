"""Turns summaries and verdicts into text."""
