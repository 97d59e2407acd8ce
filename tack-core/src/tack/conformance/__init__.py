"""The suite that every backend runs: each op on each type, and the kernel language against plain Python.

`main` runs it and prints a table. A backend's own tests can `check` each of the `cases` by itself, or compile its
`kernel()` for its `examples()` with no device.
"""

from tack.conformance.case import Case
from tack.conformance.catalogue import cases
from tack.conformance.report import main
from tack.conformance.runner import check

__all__ = ["Case", "cases", "check", "main"]
