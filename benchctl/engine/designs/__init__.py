"""The ways to measure a case once on each of its sides. `design.Design` is what they have in common."""
