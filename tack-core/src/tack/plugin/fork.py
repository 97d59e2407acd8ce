"""A clear error for a GPU driver that was started before `fork`, whose threads and memory the child lacks."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable

__all__ = ["ForkGuard"]


class ForkGuard:
    """Knows whether this process inherited a started driver. A backend keeps one for the life of the process.

    In such a child a call into the driver may fail or hang, so destructors must leave its objects alone too.
    """

    def __init__(self, device_type: str) -> None:
        self._device_type = device_type
        self._started = False
        self.inherited = False

    def start(self) -> None:
        """Note that the driver is about to be used. Raise RuntimeError if it is inherited."""
        self.check()
        if not self._started and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._enter_child)
        self._started = True

    def _enter_child(self) -> None:
        self.inherited = True

    def check(self) -> None:
        """Raise RuntimeError if the driver is inherited."""
        if self.inherited:
            raise self.error()

    def when_dropped(self, holder: object, free: Callable[..., object], *arguments: object) -> None:
        """Call `free(*arguments)` once `holder` is dropped, but not in a forked child, nor at exit."""
        # At exit the process loses the driver's objects anyway.
        weakref.finalize(holder, self._free, free, arguments).atexit = False

    def _free(self, free: Callable[..., object], arguments: tuple[object, ...]) -> None:
        if not self.inherited:
            free(*arguments)

    def error(self) -> RuntimeError:
        """Return the error that explains an inherited driver."""
        return RuntimeError(
            f"the {self._device_type} driver was started before this process was forked, and cannot be used after a "
            f"fork. Start workers with multiprocessing's 'spawn' method, or fork before anything lists or uses "
            f"{self._device_type} devices."
        )
