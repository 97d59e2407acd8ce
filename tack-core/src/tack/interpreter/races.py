"""Finding accesses to one element, by different threads of a grid, that nothing puts in order."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tack.interpreter.faults import Site


class Access(enum.StrEnum):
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


#: The group, the thread, its count of barriers, and the access's site. A plain tuple is the quickest to make.
_Event: TypeAlias = tuple[int, int, int, Site]


class RaceDetector:
    """Watches one array through one launch."""

    def __init__(self, name: str, clock: Clock, conflicts: Conflicts) -> None:
        self._name = name
        self._clock = clock
        self._conflicts = conflicts
        #: By access and element, the latest event, and an earlier one that it does not follow. With both, a read by
        #: the thread that then writes hides no other thread's.
        self._latest: dict[Access, dict[int, _Event]] = {access: {} for access in Access}
        self._earlier: dict[Access, dict[int, _Event]] = {access: {} for access in Access}

    def record(self, index: int, access: Access, site: Site, changes_nothing: bool = False) -> None:
        """Note an access by the running thread, and fail if it races with an earlier one.

        Threads that write one value do not race with each other, so a write that `changes_nothing` may follow any.
        """
        clock = self._clock
        now = (clock.group, clock.thread, clock.barriers, site)
        for other in self._conflicts[access]:
            if index in self._latest[other] and not (changes_nothing and other is access):
                self._check(index, now, access, other)
        latest = self._latest[access]
        if index in latest and _unordered(latest[index], now):
            self._earlier[access][index] = latest[index]
        latest[index] = now

    def _check(self, index: int, now: _Event, access: Access, other: Access) -> None:
        for event in (self._latest[other][index], self._earlier[other].get(index)):
            if event and _unordered(event, now):
                now[-1].fail(
                    f"a race on element {index} of {self._name}: {_who(now)} {access} it, and {_who(event)} "
                    f"{other} it at {event[-1].place}, with no barrier between them"
                )


def _unordered(earlier: _Event, later: _Event) -> bool:
    (group, thread, barriers, _), (later_group, later_thread, later_barriers, _) = earlier, later
    return group != later_group or (barriers == later_barriers and thread != later_thread)


def _who(event: _Event) -> str:
    group, thread, _, _ = event
    return f"{'every thread' if thread == _WHOLE_GROUP else f'thread {thread}'} of group {group}"
