"""Plans an experiment, has workers carry it out, and records it."""
