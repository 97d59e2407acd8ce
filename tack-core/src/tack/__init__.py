"""Tack compiles plain Python loops for CPUs and GPUs."""
