"""Which device each thread's kernels run on when no argument says."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tack.plugin.device import Device


class Current(threading.local):
    """The class's `device` is the process's default, and a thread shadows it inside a `with` block.

    So a warm call learns its device from a single attribute. It is None until a default has been chosen.
    """

    device: Device | None = None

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
