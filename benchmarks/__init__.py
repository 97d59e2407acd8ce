"""Tack beside its peers. Run a module of this package, such as `python -m benchmarks.cpu`."""
