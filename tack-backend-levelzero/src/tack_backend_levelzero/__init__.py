"""Tack's devices that run OpenCL C. Each has a package of its own, and they share the modules beside those."""

__all__: list[str] = []
