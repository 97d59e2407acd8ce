"""The middle level. Each pass of the planner settles more of it: dependences, units, rounds, buffers, copies."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tack.tasks.boxes import Box, clusters, size_of
from tack.tasks.graph import Data, Graph, Task
from tack.tasks.levels import Group, Level, Node, map_stretches, walk
from tack.tasks.machine import HOME, Machine
from tack.tasks.program import Buffer


class Part(NamedTuple):
    """A region of a task, by its array's number and the position of the window that it lies in."""

    array: int
    box: Box
    window: int


class Work(NamedTuple):
    """A task, with its position in the graph and its regions."""

    task: Task
    position: int
    reads: tuple[Part, ...]
    writes: tuple[Part, ...]
    windows: tuple[Part, ...]


@dataclass(frozen=True)
class Step(Node):
    """A task in a schedule. `number` is its row in `Schedule.after`, and `buffers` has one for each window."""

    work: Work
    number: int
    unit: int | None = None
    buffers: tuple[int, ...] = ()

    def line(self, level: Any) -> str:
        """Give what is settled so far."""
        after = f" after {', '.join(map(str, level.after[self.number]))}" if level.after[self.number] else ""
        unit = "" if self.unit is None else f" on unit {self.unit}"
        return f"step {self.number}{after}{unit}: {self.work.task.line(level)}"

    def faults(self, level: Any) -> Iterator[str]:
        """Require a unit that exists."""
        if self.unit is not None and not 0 <= self.unit < len(level.machine.units):
            yield f"there is no unit {self.unit}"


@dataclass(frozen=True)
class Batch(Group):
    """The steps of one round. Once copies are known, those to units come before them and those to the home after."""

    def line(self, level: Any) -> str:
        """Call it what it becomes."""
        return "round"


@dataclass(frozen=True, repr=False)
class Schedule(Level):
    """Steps, and later rounds of them. No dependence is recorded across the edge of a `Repeat`: all of it waits."""

    graph: Graph
    machine: Machine
    #: For each step, the earlier rows that it waits for. A row of no step is a *join*, which stands for its own list.
    after: Sequence[tuple[int, ...]]
    buffers: tuple[Buffer, ...] = ()

    @property
    def arrays(self) -> list[Data]:
        """The graph's arrays."""
        return self.graph.arrays

    def place_of(self, buffer: int) -> int:
        """Return a buffer's unit, or `HOME` for `HOME`."""
        return HOME if buffer == HOME else self.buffers[buffer].unit

    def nbytes(self, array: int, box: Box) -> int:
        """Return the bytes in a box of an array."""
        return size_of(box) * self.arrays[array].dtype.itemsize

    def room_for(self, array: int, windows: Iterable[Box]) -> int:
        """Return the memory that a unit needs to hold some windows of an array at once."""
        return sum(self.machine.aligned(self.nbytes(array, box)) for box in set(clusters(windows).values()))

    def room_for_steps(self, steps: Iterable[Step]) -> int:
        """Return the memory that a unit needs to hold all the windows of some steps at once."""
        return sum(self.room_for(array, boxes) for array, boxes in windows_by_array(steps).items())

    @functools.cached_property
    def resident(self) -> list[bool]:
        """For each unit, once steps are placed, whether it can keep all their windows for the whole run."""
        steps = steps_by_unit(self.walk(Step))
        limits = enumerate(unit.memory for unit in self.machine.units)
        return [limit is None or self.room_for_steps(steps.get(unit, ())) <= limit for unit, limit in limits]

    def settle(self, steps: Iterable[Step], choose: Callable[[Step, int], int]) -> None:
        """Have `choose` give each step of a stretch a round, in order, from the first that its dependences allow."""
        by_number = {step.number: step for step in steps}
        next_round: dict[int, int] = {}
        for number in range(min(by_number, default=0), max(by_number, default=-1) + 1):
            earliest = max((next_round[earlier] for earlier in self.after[number]), default=0)
            next_round[number] = choose(by_number[number], earliest) + 1 if number in by_number else earliest

    def line(self, level: Any) -> str:
        """List the joins."""
        numbers = {step.number for step in self.walk(Step)}
        joins = ((number, earlier) for number, earlier in enumerate(self.after) if number not in numbers)
        return "\n".join(["schedule", *(f"  join {number} of {', '.join(map(str, each))}" for number, each in joins)])

    def faults(self, level: Any) -> list[str]:
        """Require that each step comes in a later round than all that it depends on."""
        found = [f"row {row} waits for a later one" for row, each in enumerate(self.after) if each and max(each) >= row]

        def check(stretch: list[Node]) -> list[Node]:
            rounds = {step.number: at for at, node in enumerate(stretch) for step in walk([node], Step)}

            def choose(step: Step, earliest: int) -> int:
                if rounds[step.number] < earliest:
                    found.append(f"step {step.number} does not come after all that it depends on")
                return rounds[step.number]

            self.settle(walk(stretch, Step), choose)
            return stretch

        # A first trip that was peeled off shares a stretch with other steps, so only earlier passes can be checked.
        if not found and not self.buffers:
            map_stretches(self.body, check)
        return found


def steps_by_unit(steps: Iterable[Step]) -> dict[int, list[Step]]:
    """Group placed steps, with the units in order."""
    groups: dict[int, list[Step]] = {}
    for step in steps:
        assert step.unit is not None
        groups.setdefault(step.unit, []).append(step)
    return dict(sorted(groups.items()))


def windows_by_array(steps: Iterable[Step]) -> dict[int, set[Box]]:
    """Group the windows of some steps."""
    groups: dict[int, set[Box]] = {}
    for step in steps:
        for array, box, _ in step.work.windows:
            groups.setdefault(array, set()).add(box)
    return groups
