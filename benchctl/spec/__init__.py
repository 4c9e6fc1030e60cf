"""Turns what people type, and their suites' files, into one checked `ExperimentSpec`."""
