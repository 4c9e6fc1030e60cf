"""The command line, with a file for each command. Only this package knows argv and exit codes."""
