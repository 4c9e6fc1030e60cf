"""What the engine and the worker share. Everything here uses the standard library alone."""
