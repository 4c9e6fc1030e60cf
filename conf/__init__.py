"""benchctl's default config and the built-in suites' configs. Installs as benchctl_conf."""
