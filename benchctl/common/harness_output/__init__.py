"""Reads what Go, Google Benchmark and criterion report, alike for a saved file and for a program just run."""

HARNESS_NAMES = ("go", "google", "criterion")
