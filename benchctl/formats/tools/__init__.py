"""Imports the result files of other benchmark tools."""
