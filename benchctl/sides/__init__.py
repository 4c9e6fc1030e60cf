"""Gives each side of an experiment its source tree and interpreter."""
