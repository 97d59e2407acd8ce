"""The observer plugin that times every backend, through the public hooks alone."""

from __future__ import annotations

import threading
from collections.abc import Generator
from time import perf_counter
from typing import Any, Literal

from tack.plugin import Device, Entry, Launcher, hookimpl
from tack.profiling.events import NO_KERNEL, Event

_Wrapper = Generator[None, Launcher | None, Launcher | None]


class Timer:
    """Adds an event to a list for each compile, copy and launch, until it is stopped."""

    def __init__(self, events: list[Event]) -> None:
        self._events: list[Event] | None = events
        self._origin = perf_counter()

    def stop(self) -> None:
        """Let go of the events. A kernel keeps its wrapped launchers until it is next called."""
        self._events = None

    @hookimpl(wrapper=True)
    def tack_launch(self, device: Device, entry: Entry) -> _Wrapper:
        """Time a launcher."""
        launch = yield
        return launch and self._timed(launch, device, entry)

    @hookimpl(wrapper=True)
    def tack_fast_call(self, device: Device, entry: Entry) -> _Wrapper:
        """Time a fast call, so that a profiled program takes the same path as ever."""
        launch = yield
        return launch and self._timed(launch, device, entry)

    @hookimpl
    def tack_built(self, device: Device, kernel: str, origin: str, seconds: float) -> None:
        """Note a compile, or a load from a cache."""
        self._note("compile", kernel, device, perf_counter() - seconds, seconds, origin)

    @hookimpl
    def tack_copied(self, device: Device, direction: str, size: int, seconds: float, kernel: str | None) -> None:
        """Note a copy. An upload may still be under way, and must not count towards the next launch."""
        start = perf_counter() - seconds
        device.synchronize()
        self._note("copy", kernel or NO_KERNEL, device, start, perf_counter() - start, direction, size)

    def _timed(self, launch: Launcher, device: Device, entry: Entry) -> Launcher:
        def timed(*arguments: Any) -> Any:
            device.synchronize()
            start, result = perf_counter(), None
            try:
                result = launch(*arguments)
                device.synchronize()
            finally:
                # A launch that Ctrl-C ends took its time all the same. A fast call that declines ran nothing.
                if result is not NotImplemented:
                    self._note("launch", entry.kernel, device, start, perf_counter() - start, entry.name)
            return result

        return timed

    def _note(
        self,
        kind: Literal["compile", "copy", "launch"],
        kernel: str,
        device: Device,
        start: float,
        seconds: float,
        detail: str,
        size: int = 0,
    ) -> None:
        events, thread = self._events, threading.current_thread().name
        if events is not None:
            events.append(Event(kind, kernel, str(device), start - self._origin, seconds, detail, thread, size))
