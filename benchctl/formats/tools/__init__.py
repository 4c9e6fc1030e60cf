"""Importers for the result files of other benchmark tools."""
