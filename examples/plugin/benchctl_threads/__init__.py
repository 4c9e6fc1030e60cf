"""An example plugin for benchctl: the backend `threads` and the suite `hashing`."""
