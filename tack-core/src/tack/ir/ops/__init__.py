"""The rows of the op table, by subject. Importing this package declares them all."""

from tack.ir.ops import arithmetic, bits, control, elementary, grid, host, memory, workgroups

__all__ = ["arithmetic", "bits", "control", "elementary", "grid", "host", "memory", "workgroups"]
