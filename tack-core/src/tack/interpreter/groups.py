"""Running a group of a grid: each thread is a generator, which yields where it must meet others."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple

from tack.interpreter.faults import Site
from tack.interpreter.memory import CheckedMemory, Pointer, Storage, new_array
from tack.interpreter.races import Clock
from tack.ir import DType


class Meeting(NamedTuple):
    """What a waiting thread yields: the number and site of an op, and for a shuffle its mask and operand."""

    op: int
    site: Site
    mask: int | None = None
    value: Any = None


def places(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """List the (x, y, z) below some counts, with x fastest."""
    return [place[::-1] for place in itertools.product(*map(range, reversed(counts)))]


class Group:
    """One group of threads, and their shared arrays."""

    def __init__(self, place: tuple[int, ...], counts: Sequence[int], clock: Clock, subgroup_size: int) -> None:
        self.place = place
        self.counts = counts
        self._clock = clock
        self._subgroup_size = subgroup_size
        self._shared: dict[int, CheckedMemory] = {}
        self._threads: list[Generator[Meeting, Any, object]] = []
        #: Where each thread waits, or None once it has ended.
        self._waiting: list[Meeting | None] = []

    def shared(self, number: int, name: str, dtype: DType, size: int) -> CheckedMemory:
        """Return the array that an `allocate` op gives every thread of this group."""
        if number not in self._shared:
            self._shared[number] = new_array(name, dtype, size, self._clock)
        return self._shared[number]

    def packed(self, number: int, name: str, dtype: DType, size: int) -> CheckedMemory:
        """Like `shared`, for words that hold several elements. Threads share those, so no race is looked for."""
        if number not in self._shared:
            self._shared[number] = CheckedMemory(name, Pointer(Storage.of_words(size * dtype.itemsize), 0), dtype)
        return self._shared[number]

    def run(self, stage: Callable[..., Any], threads: Sequence[tuple[int, ...]], arguments: Sequence[Any]) -> None:
        """Run a stage on a thread at each place, until all have ended."""
        self._threads = [stage(self, place, *arguments) for place in threads]
        self._waiting = [None] * len(threads)
        self._resume(range(len(threads)), itertools.repeat(None))
        while any(self._waiting):
            starts = range(0, len(threads), self._subgroup_size)
            shuffled = [self._shuffle(range(start, min(start + self._subgroup_size, len(threads)))) for start in starts]
            if not any(shuffled):
                self._pass_barrier()

    def _resume(self, threads: Iterable[int], values: Iterable[Any]) -> None:
        for thread, value in zip(threads, values, strict=False):
            self._clock.thread = thread
            try:
                self._waiting[thread] = self._threads[thread].send(value)
            except StopIteration:
                self._waiting[thread] = None

    def _shuffle(self, threads: range) -> bool:
        """Let a sub-group exchange values if any of its threads waits to, and tell whether it did."""
        first = next((at for at in self._waiting[threads.start : threads.stop] if at and at.mask is not None), None)
        if first is None or first.mask is None:
            return False
        values = [meeting.value for meeting in self._all_at(first, threads, "shuffle")]
        if any(lane ^ first.mask >= len(values) for lane in range(len(values))):
            first.site.fail(f"a shuffle by {first.mask} leaves a sub-group of {len(values)} threads")
        self._resume(threads, [values[lane ^ first.mask] for lane in range(len(values))])
        return True

    def _pass_barrier(self) -> None:
        threads = range(len(self._threads))
        self._all_at(next(filter(None, self._waiting)), threads, "barrier")
        self._clock.barriers += 1
        self._resume(threads, itertools.repeat(None))

    def _all_at(self, wanted: Meeting, threads: range, kind: str) -> list[Meeting]:
        meetings = []
        for thread in threads:
            meeting = self._waiting[thread]
            if meeting is None or meeting.op != wanted.op:
                instead = f"waits at {meeting.site.place}" if meeting else "has ended"
                wanted.site.fail(
                    f"thread {thread} of group {self._clock.group} never reaches this {kind}: it {instead}"
                )
            meetings.append(meeting)
        return meetings
