"""Tack's devices that run OpenCL C. Each has a package of its own, and they share `dialect`."""

__all__: list[str] = []
