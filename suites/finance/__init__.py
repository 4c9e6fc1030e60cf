"""Volatility kernels over S series of n returns, in Numba, WGSL and NumPy."""
