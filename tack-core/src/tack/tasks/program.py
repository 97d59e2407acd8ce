"""The last level: copies, launches and counted waits, as plain data. It is all that a planner and a driver share.

Rounds run one after another. Within one, instructions are issued in order, and only a `Wait` holds up the next. Each
place has two counters, which every round starts at 0: a copy adds 1 to "copied" at each place that it delivers to,
and a launch adds 1 to "finished" at its unit. A round has three parts, any of which may be empty:

1. Copies to units.
2. Launches, each after a wait for all its unit's copies, and then a wait for each unit's launches.
3. Copies to the home, and a wait for them.
"""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tack.ir import DType
from tack.tasks.boxes import Box, contains, is_empty, size_of, text_of, whole
from tack.tasks.levels import Group, Level, Node, Repeat, json_of, unrolled, unrolled_length
from tack.tasks.machine import HOME, Machine


class ArrayEntry(NamedTuple):
    """One of the arrays that the home holds."""

    name: str
    dtype: DType
    shape: tuple[int, ...]


class Buffer(NamedTuple):
    """A box of an array, in C order from the byte `offset` of a unit's memory."""

    unit: int
    array: int
    box: Box
    offset: int
    #: Whether it keeps its place and its contents between rounds. If not, other rounds use that memory.
    resident: bool


class Operand(NamedTuple):
    """One of a task's windows. As everywhere, the box is in the whole array's indices."""

    buffer: int
    box: Box
    written: bool


@dataclass(frozen=True)
class Copy(Node):
    """Copy a box of an array from one buffer to others. `HOME` may stand for the source, or for the only target."""

    array: int
    box: Box
    source: int
    targets: tuple[int, ...]

    def line(self, level: Any) -> str:
        """Give the elements and the places."""
        source, *targets = (level.machine.name_of(level.place_of(end)) for end in (self.source, *self.targets))
        return f"copy {level.arrays[self.array].name}{text_of(self.box)} from {source} to {', '.join(targets)}"

    def faults(self, level: Any) -> Iterator[str]:
        """Require buffers that hold the box, at different places."""
        ends = (self.source, *self.targets)
        if not 0 <= self.array < len(level.arrays):
            yield f"there is no array {self.array}"
        yield from _box_faults(self.box, whole(level.arrays[self.array].shape))
        for end in ends:
            if end != HOME:
                yield from _buffer_faults(level, end, self.box)
                if level.buffers[end].array != self.array:
                    yield f"buffer {end} holds another array"
        if not self.targets or len(set(map(level.place_of, ends))) < len(ends):
            yield "it needs a target, and its source and targets must all be at different places"
        if len(self.targets) > 1 and (HOME in self.targets or not level.machine.multicast):
            yield "it has several targets, which only units of a machine with multicast can be"
        if self.source != HOME and HOME not in self.targets and not level.buffers[self.source].resident:
            yield f"buffer {self.source} holds nothing when a round starts"


@dataclass(frozen=True)
class Launch(Node):
    """Run a task on a unit. `task` is its position in the graph, and `slot` where its bytes of staging start."""

    task: int
    unit: int
    kind: str
    encoding: Any
    operands: tuple[Operand, ...]
    credits: int = 1
    slot: int = 0
    staging: int = 0

    def line(self, level: Any) -> str:
        """Give the task and its operands, with a star on each that it writes."""
        names = (level.arrays[level.buffers[operand.buffer].array].name for operand in self.operands)
        shown = (f" {'*' * on.written}{name}{text_of(on.box)}" for name, on in zip(names, self.operands, strict=True))
        return f"launch on unit {self.unit}: {self.kind} {json_of(self.encoding)}{''.join(shown)}"

    def faults(self, level: Any) -> Iterator[str]:
        """Require operands in the unit's own buffers."""
        if not 0 <= self.unit < len(level.machine.units):
            yield f"there is no unit {self.unit}"
        if min(self.task, self.credits - 1, self.slot, self.staging) < 0:
            yield "its task, slot and staging must not be negative, and its credits must be at least 1"
        for buffer, box, _ in self.operands:
            yield from _buffer_faults(level, buffer, box)
            if level.buffers[buffer].unit != self.unit:
                yield f"buffer {buffer} is on another unit"


@dataclass(frozen=True)
class Wait(Node):
    """Issue nothing more until one of a place's counters has reached `count`."""

    place: int
    counter: Literal["copied", "finished"]
    count: int

    def line(self, level: Any) -> str:
        """Give the counter and the count."""
        return f"wait for {self.count} {self.counter} at {level.machine.name_of(self.place)}"


@dataclass(frozen=True)
class Round(Group):
    """Instructions whose launches are independent, and fit the machine all at once."""

    def faults(self, level: Any) -> Iterator[str]:
        """Require the right order, waits for everything, and no broken limit."""
        launches = [node for node in self.body if isinstance(node, Launch)]
        yield from self._order_faults(level)
        credits: Counter[int] = Counter()
        for launch in launches:
            credits[launch.unit] += launch.credits
        for unit, used in credits.items():
            if used > (level.machine.units[unit].queue or used):
                yield f"unit {unit} gets {used} credits' worth of tasks, but has {level.machine.units[unit].queue}"
        slots = [(launch.slot, launch.slot + launch.staging) for launch in launches if launch.staging]
        yield from _span_faults(slots, level.machine.staging, "the staging")
        yield from level.memory_faults(number for number in self.buffers if not level.buffers[number].resident)

    @property
    def buffers(self) -> list[int]:
        """The buffers that it uses."""
        used = {end for node in self.body if isinstance(node, Copy) for end in (node.source, *node.targets)}
        used |= {operand.buffer for node in self.body if isinstance(node, Launch) for operand in node.operands}
        return sorted(used - {HOME})

    def _order_faults(self, level: Program) -> Iterator[str]:
        issued: Counter[tuple[int, str]] = Counter()
        pending: set[tuple[int, str]] = set()
        latest = 0
        for node in self.body:
            if isinstance(node, Wait):
                if node.count != issued[node.place, node.counter] or not node.count:
                    yield f"it waits for {node.count} {node.counter}, not {issued[node.place, node.counter]}"
                pending.discard((node.place, node.counter))
                continue
            if not isinstance(node, Copy | Launch):
                yield "a round holds copies, launches and waits only"
                return
            part, needed, signals = _dealings(node, level)
            if part < latest:
                yield "copies to units must come first, then launches, then copies to the home"
            if not pending.isdisjoint(needed):
                yield f"'{node.line(level)}' lacks a wait before it"
            latest = part
            issued.update(signals)
            pending.update(signals)
        for place, counter in sorted(pending):
            yield f"it ends with no wait for what is {counter} at {level.machine.name_of(place)}"


def _dealings(node: Copy | Launch, level: Program) -> tuple[int, list[tuple[int, str]], list[tuple[int, str]]]:
    """Return an instruction's part of a round, the counters to wait for before it, and those that it adds to."""
    if isinstance(node, Launch):
        return 1, [(node.unit, "copied")], [(node.unit, "finished")]
    signals = [(level.place_of(target), "copied") for target in node.targets]
    return (2, [(level.place_of(node.source), "finished")], signals) if HOME in node.targets else (0, [], signals)


@dataclass(frozen=True, repr=False)
class Program(Level):
    """Rounds and repeats of rounds, with the tables that they refer to by position."""

    machine: Machine
    arrays: tuple[ArrayEntry, ...]
    buffers: tuple[Buffer, ...]
    #: That of the graph from which it was made.
    digest: str

    def rounds(self) -> Iterator[Round]:
        """Yield the rounds as they run. A repeated one is the same object each time."""
        return unrolled(self.body)

    @property
    def round_count(self) -> int:
        """How many rounds run."""
        return unrolled_length(self.body)

    def place_of(self, buffer: int) -> int:
        """Return a buffer's unit, or `HOME` for `HOME`."""
        return HOME if buffer == HOME else self.buffers[buffer].unit

    def nbytes(self, part: Copy | Buffer) -> int:
        """Return the bytes that a buffer holds, or that a copy gives to each of its targets."""
        return size_of(part.box) * self.arrays[part.array].dtype.itemsize

    def to_json(self) -> str:
        """Return the program in its stored format, which `Program.from_json` reads in this and every later release."""
        from tack.tasks.storage import write_program

        return write_program(self)

    @staticmethod
    def from_json(text: str | bytes) -> Program:
        """Read and verify a stored program, or raise PlanError saying what is wrong. It runs no code from the text."""
        from tack.tasks.storage import read_program

        return read_program(text)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program to a file."""
        text = self.to_json()
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Program:
        """Read a file that `save` wrote."""
        with open(path, "rb") as file:
            return Program.from_json(file.read())

    def line(self, level: Any) -> str:
        """List the units and the buffers."""
        lines = [f"program for {', '.join(unit.name for unit in self.machine.units)}"]
        for unit, array, box, offset, resident in self.buffers:
            kind = "resident" if resident else "passing"
            lines.append(f"  {kind} {self.arrays[array].name}{text_of(box)} at byte {offset} of unit {unit}")
        return "\n".join(lines)

    def table_faults(self) -> Iterator[str]:
        """Require buffers that lie in their arrays and fit their units."""
        for number, buffer in enumerate(self.buffers):
            if not (0 <= buffer.unit < len(self.machine.units) and 0 <= buffer.array < len(self.arrays)):
                yield f"buffer {number} names a unit or an array that is not there"
            for fault in _box_faults(buffer.box, whole(self.arrays[buffer.array].shape)):
                yield f"in buffer {number}, {fault}"
            if buffer.offset < 0 or buffer.offset % self.machine.alignment:
                yield f"the offset of buffer {number} is negative or not aligned"
        if len({(buffer.unit, buffer.resident) for buffer in self.buffers}) > len({each.unit for each in self.buffers}):
            yield "a unit's buffers must all be resident, or none"
        yield from self.memory_faults(number for number, buffer in enumerate(self.buffers) if buffer.resident)

    def faults(self, level: Any) -> Iterator[str]:
        """Require rounds."""
        bodies = [self.body, *(repeat.body for repeat in self.walk(Repeat))]
        if not all(isinstance(node, Round | Repeat) for body in bodies for node in body):
            yield "every instruction must be in a round"

    def memory_faults(self, numbers: Iterable[int]) -> Iterator[str]:
        """Say why some buffers cannot be in use at once."""
        spans: dict[int, list[tuple[int, int]]] = {}
        for buffer in map(self.buffers.__getitem__, numbers):
            spans.setdefault(buffer.unit, []).append((buffer.offset, buffer.offset + self.nbytes(buffer)))
        for unit, used in spans.items():
            yield from _span_faults(used, self.machine.units[unit].memory, f"the memory of unit {unit}")


def _box_faults(box: Box, within: Box) -> Iterator[str]:
    if is_empty(box) or not contains(within, box):
        yield f"the box {text_of(box)} is empty, or not within {text_of(within)}"


def _buffer_faults(level: Program, buffer: int, box: Box) -> Iterator[str]:
    if not 0 <= buffer < len(level.buffers):
        yield f"there is no buffer {buffer}"
    yield from _box_faults(box, level.buffers[buffer].box)


def _span_faults(spans: list[tuple[int, int]], limit: int | None, space: str) -> Iterator[str]:
    spans.sort()
    for (_, end), (start, _) in itertools.pairwise(spans):
        if start < end:
            yield f"byte {start} of {space} is used twice"
    if spans and limit is not None and spans[-1][1] > limit:
        yield f"{spans[-1][1]} bytes of {space} are used, but it has {limit}"
