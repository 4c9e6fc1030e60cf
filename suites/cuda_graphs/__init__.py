"""One computation, scheduled in several ways and replayed as a CUDA graph."""
