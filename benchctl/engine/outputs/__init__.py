"""Finds out whether the sides of a case compute the same thing."""
