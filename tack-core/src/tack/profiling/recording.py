"""`tack.profile`: a block in which the timer observes."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from tack.plugin import observing
from tack.profiling import formats
from tack.profiling.events import Event, Row, rows_of
from tack.profiling.observer import Timer
from tack.runtime.devices import sync


class Profile:
    """What happened in a `tack.profile` block. It prints as a table."""

    def __init__(self) -> None:
        #: Every compile, copy and launch, in the order in which they ended.
        self.events: list[Event] = []

    def __repr__(self) -> str:
        return self.table()

    def rows(self) -> list[Row]:
        """Return the totals of each kernel on each device, the longest first."""
        return rows_of(self.events)

    def table(self) -> str:
        """Return the rows and their total as text."""
        return formats.table(self.events.copy())

    def chrome_trace(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Return the events as a Chrome trace, and write it as JSON if there is a path."""
        trace = formats.chrome_trace(self.events)
        if path is not None:
            with open(path, "w", encoding="utf-8") as file:
                json.dump(trace, file)
        return trace


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Record the compile, copy and device time of every kernel in a block, on every device and in all threads.

    Within the block each launch is waited for, so that its time is its own.
    """
    sync()
    recorded = Profile()
    timer = Timer(recorded.events)
    try:
        with observing(timer):
            yield recorded
    finally:
        timer.stop()
