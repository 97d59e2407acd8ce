"""Kernels as tasks: cutting a call into pieces, and running a piece on the windows of its arrays."""
