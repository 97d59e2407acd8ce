"""Finding accesses to one element, by different threads of a grid, that nothing puts in order."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tack.interpreter.faults import Site


class Access(enum.Enum):
    """What a thread does to an element."""

    READ = "reads"
    WRITE = "writes"
    ATOMIC = "atomically updates"


#: The thread that runs a group's own ops, which a device may run in every thread.
_WHOLE_GROUP = -1

Conflicts = Mapping[Access, tuple[Access, ...]]

#: For each access, the others that it races with.
IN_SHARED_MEMORY: Conflicts = {
    Access.READ: (Access.WRITE, Access.ATOMIC),
    Access.WRITE: (Access.READ, Access.WRITE, Access.ATOMIC),
    Access.ATOMIC: (Access.READ, Access.WRITE),
}
#: The language lets many iterations raise one flag, so in global memory only a read and a write race.
IN_GLOBAL_MEMORY: Conflicts = {Access.READ: (Access.WRITE,), Access.WRITE: (Access.READ,), Access.ATOMIC: ()}


@dataclass
class Clock:
    """Which thread runs now, and how many barriers its group has passed."""

    group: int = 0
    thread: int = 0
    barriers: int = 0

    def groups(self, count: int) -> Iterator[int]:
        """Count through the iterations of a workgroup loop."""
        for self.group in range(count):
            self.thread = _WHOLE_GROUP
            yield self.group

    def threads(self, count: int) -> Iterator[int]:
        """Count through the live threads of a group, one after another."""
        for self.thread in range(count):
            yield self.thread
        self.thread = _WHOLE_GROUP


class _Event(NamedTuple):
    group: int
    thread: int
    barriers: int
    site: Site

    def __str__(self) -> str:
        return f"{'every thread' if self.thread == _WHOLE_GROUP else f'thread {self.thread}'} of group {self.group}"


class RaceDetector:
    """Watches one array through one launch."""

    def __init__(self, name: str, clock: Clock, conflicts: Conflicts) -> None:
        self._name = name
        self._clock = clock
        self._conflicts = conflicts
        #: By access and element, the latest events of up to two threads: at least one is not the running thread's.
        self._events: dict[Access, dict[int, list[_Event]]] = {access: {} for access in Access}

    def record(self, index: int, access: Access, site: Site, changes_nothing: bool = False) -> None:
        """Note an access by the running thread, and fail if it races with an earlier one.

        Threads that write one value do not race with each other, so a write that `changes_nothing` may follow any.
        """
        now = _Event(self._clock.group, self._clock.thread, self._clock.barriers, site)
        for other in self._conflicts[access]:
            for event in self._events[other].get(index, ()):
                if _unordered(event, now) and not (changes_nothing and other is access):
                    site.fail(
                        f"a race on element {index} of {self._name}: {now} {access.value} it, and {event} "
                        f"{other.value} it at {event.site.place}, with no barrier between them"
                    )
        earlier = [event for event in self._events[access].get(index, ()) if _unordered(event, now)]
        self._events[access][index] = [*earlier[:1], now]


def _unordered(earlier: _Event, later: _Event) -> bool:
    return earlier.group != later.group or (earlier.barriers == later.barriers and earlier.thread != later.thread)
