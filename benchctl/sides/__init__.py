"""Gives each side of an experiment its code, its dependencies and the shared harness."""
