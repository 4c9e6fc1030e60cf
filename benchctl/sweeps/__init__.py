"""Hydra's multirun, and its launchers."""
