"""What a profile records, and its totals by kernel."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

#: Stands for the kernel of a copy that no call made, such as `tack.array`'s.
NO_KERNEL = "(arrays)"


class Event(NamedTuple):
    """One compile, copy or launch. Times are in seconds, and `start` counts from the beginning of the block."""

    kind: Literal["compile", "copy", "launch"]
    kernel: str
    device: str
    start: float
    seconds: float
    #: "compiler" or "cache" for a compile, "upload" or "download" for a copy, and the entry's name for a launch.
    detail: str
    #: The name of the Python thread.
    thread: str
    #: The bytes of a copy.
    size: int = 0


@dataclass
class Row:
    """The totals of one kernel on one device."""

    kernel: str
    device: str
    launches: int = 0
    compile_seconds: float = 0
    copy_seconds: float = 0
    device_seconds: float = 0
    copied_bytes: int = 0

    @property
    def seconds(self) -> float:
        """All three times together."""
        return self.compile_seconds + self.copy_seconds + self.device_seconds

    def _add(self, event: Event) -> None:
        if event.kind == "compile":
            self.compile_seconds += event.seconds
        elif event.kind == "copy":
            self.copy_seconds += event.seconds
            self.copied_bytes += event.size
        else:
            self.device_seconds += event.seconds
            self.launches += 1


def rows_of(events: Iterable[Event]) -> list[Row]:
    """Return a row for each kernel and device, the longest first."""
    rows: dict[tuple[str, str], Row] = {}
    for event in events:
        key = event.kernel, event.device
        if key not in rows:
            rows[key] = Row(*key)
        rows[key]._add(event)
    return sorted(rows.values(), key=lambda row: -row.seconds)


def total_of(events: Iterable[Event]) -> Row:
    """Return one row for all the events."""
    total = Row("Total", "")
    for event in events:
        total._add(event)
    return total
