"""The result folder: manifest, journal and environment."""
