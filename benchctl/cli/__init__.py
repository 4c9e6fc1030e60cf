"""A file per command: the only code that knows Hydra, argv and exit codes."""
