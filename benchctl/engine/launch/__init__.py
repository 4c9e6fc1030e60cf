"""Starts worker processes, keeps other commands off their devices, and ends them."""
