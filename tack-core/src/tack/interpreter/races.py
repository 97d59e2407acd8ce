"""Finding accesses to one element, by different threads of a grid, that nothing puts in order."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tack.interpreter.faults import Site


class Access(enum.Enum):
    """What a thread does to an element."""

    READ = "reads"
    WRITE = "writes"
    ATOMIC = "atomically updates"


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


class _Event(NamedTuple):
    group: int
    thread: int
    barriers: int
    site: Site


class RaceDetector:
    """Watches one array through one launch."""

    def __init__(self, name: str, clock: Clock, conflicts: Conflicts) -> None:
        self._name = name
        self._clock = clock
        self._conflicts = conflicts
        #: By access and element, the latest events of up to two threads: at least one is not the running thread's.
        self._events: dict[Access, dict[int, list[_Event]]] = {access: {} for access in Access}

    def record(self, index: int, access: Access, site: Site) -> None:
        """Note an access by the running thread, and fail if it races with an earlier one."""
        now = _Event(self._clock.group, self._clock.thread, self._clock.barriers, site)
        for other in self._conflicts[access]:
            for event in self._events[other].get(index, ()):
                if _unordered(event, now):
                    site.fail(
                        f"a race on element {index} of {self._name}: thread {now.thread} of group {now.group} "
                        f"{access.value} it, and thread {event.thread} of group {event.group} {other.value} it at "
                        f"{event.site.place}, with no barrier between them"
                    )
        earlier = [event for event in self._events[access].get(index, ()) if _unordered(event, now)]
        self._events[access][index] = [*earlier[:1], now]


def _unordered(earlier: _Event, later: _Event) -> bool:
    return earlier.group != later.group or (earlier.barriers == later.barriers and earlier.thread != later.thread)
