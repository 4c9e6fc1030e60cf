"""The built-in suites. Installs as benchctl_suites."""
