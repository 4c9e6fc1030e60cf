"""A backend is an array library on one device. Only workers load these modules."""
