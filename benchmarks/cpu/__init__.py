"""Tack on the CPU, beside Numba and Taichi: `python -m benchmarks.cpu --help`."""
