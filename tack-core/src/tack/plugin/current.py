"""Which device each thread's kernels run on when no argument says, and for whom it is copying."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tack.plugin.device import Device


class Current(threading.local):
    """The class's `device` is the process's default, and a thread shadows it inside a `with` block.

    So a warm call learns its device from a single attribute. It is None until a default has been chosen.
    """

    device: Device | None = None
    #: The kernel or graph for which this thread's copies are made, to tell observers.
    kernel: str | None = None

    def __init__(self) -> None:
        self._entered: list[Device] = []

    def enter(self, device: Device) -> None:
        """Begin a `with` block on this thread."""
        self._entered.append(device)
        self.device = device

    def leave(self) -> None:
        """End this thread's innermost `with` block."""
        self._entered.pop()
        if self._entered:
            self.device = self._entered[-1]
        else:
            del self.device


current = Current()


@contextlib.contextmanager
def on_behalf_of(kernel: str) -> Iterator[None]:
    """Have observers put this thread's copies down to a kernel or a graph."""
    outer, current.kernel = current.kernel, kernel
    try:
        yield
    finally:
        current.kernel = outer
