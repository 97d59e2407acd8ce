"""Which tasks must wait for which: read after write, write after read and write after write, by interval.

Each array has a map from its elements to their last writer and their readers since. Where many tasks would each list
the same many others, as when every piece reads a whole array, they list one join instead. So the work is in proportion
to the tasks and the distinct overlaps of their regions.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tack.tasks.boxes import Box, BoxMap
from tack.tasks.graph import Graph, Region, Stage, Task, window_of
from tack.tasks.levels import Body, Node, Repeat, map_stretches
from tack.tasks.machine import Machine
from tack.tasks.planner.schedule import Part, Schedule, Step, Work

#: A longer list of steps to wait for becomes a join.
_MOST_LISTED = 8


def find_dependences(graph: Graph, machine: Machine) -> Schedule:
    """Turn each task into a step that lists the steps that it must follow."""
    finder = _Finder(graph)
    return Schedule(map_stretches(_stages(graph.body), finder.steps_of), graph, machine, finder.after)


def _stages(body: Iterable[Node]) -> Body:
    """Reduce a body to stages and repeats of them."""
    flat: list[Node] = []
    for node in body:
        if isinstance(node, Task | Stage):
            flat.append(node if isinstance(node, Stage) else Stage((node,)))
        elif isinstance(node, Repeat) and node.count > 1:
            flat.append(Repeat(_stages(node.body), node.count))
        else:
            flat += _stages(node.children)
    return tuple(flat)


@dataclass(eq=False, slots=True)
class _Readers:
    """The steps that read one box with no write to the array between them, after those of `earlier`."""

    steps: list[int]
    earlier: _Readers | None
    #: A few rows that stand for all of them, once a write has asked.
    summary: tuple[int, ...] | None = None


class _Use(NamedTuple):
    """The last step that wrote some elements, and those that have read them since."""

    writer: int | None = None
    readers: _Readers | None = None


class _History:
    """What has been done to one array."""

    def __init__(self, shape: Sequence[int], after: list[tuple[int, ...]]) -> None:
        self._uses = BoxMap(shape, _Use())
        self._after = after
        # These two hold until the next write.
        self._writers: dict[Box, tuple[int, ...]] = {}
        self._reading: dict[Box, list[int]] = {}

    def before_read(self, box: Box) -> tuple[int, ...]:
        if box not in self._writers:
            self._writers[box] = self._few({use.writer for _, use in self._uses.items(box) if use.writer is not None})
        return self._writers[box]

    def before_write(self, box: Box) -> Iterator[int]:
        for _, (writer, readers) in self._uses.items(box):
            yield from () if writer is None else (writer,)
            yield from self._summary(readers)

    def write(self, box: Box, step: int) -> None:
        self._uses.fill(box, _Use(step))
        self._writers.clear()
        self._reading.clear()

    def read(self, box: Box, step: int) -> None:
        if box not in self._reading:
            steps = self._reading[box] = []
            self._uses.update(box, functools.partial(_with_readers, steps))
        self._reading[box].append(step)

    def _summary(self, readers: _Readers | None) -> tuple[int, ...]:
        pending = []
        while readers and readers.summary is None:
            pending.append(readers)
            readers = readers.earlier
        summary = (readers.summary or ()) if readers else ()
        for link in reversed(pending):
            if len(link.steps) > _MOST_LISTED:
                link.steps[:] = self._few(link.steps)  # In place, since other parts of the box share the list.
            summary = link.summary = self._few({*summary, *link.steps})
        return summary

    def _few(self, rows: Iterable[int]) -> tuple[int, ...]:
        """Return some rows as they are or, if they are many, a new join of them."""
        listed = tuple(sorted(rows))
        if len(listed) <= _MOST_LISTED:
            return listed
        self._after.append(listed)
        return (len(self._after) - 1,)


def _with_readers(steps: list[int], use: _Use) -> _Use:
    return _Use(use.writer, _Readers(steps, use.readers))


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self._arrays = graph.arrays
        self._numbers = {data: number for number, data in enumerate(graph.arrays)}
        self._positions = itertools.count()
        self._histories: dict[int, _History] = {}
        self.after: list[tuple[int, ...]] = []

    def steps_of(self, stages: list[Stage]) -> list[Step]:
        self._histories = {}
        return [step for stage in stages for step in self._stage(stage)]

    def _stage(self, stage: Stage) -> list[Step]:
        """Compare a stage's tasks with what came before it, and not with each other."""
        steps = [self._step(self._work(task)) for task in stage.body if isinstance(task, Task)]
        for step in steps:
            for array, box, _ in step.work.writes:
                self._history(array).write(box, step.number)
        for step in steps:
            for array, box, _ in step.work.reads:
                self._history(array).read(box, step.number)
        return steps

    def _step(self, work: Work) -> Step:
        earlier = {row for array, box, _ in work.reads for row in self._history(array).before_read(box)}
        earlier.update(row for array, box, _ in work.writes for row in self._history(array).before_write(box))
        self.after.append(tuple(sorted(earlier)))
        return Step(work, len(self.after) - 1)

    def _history(self, array: int) -> _History:
        if array not in self._histories:
            self._histories[array] = _History(self._arrays[array].shape, self.after)
        return self._histories[array]

    def _work(self, task: Task) -> Work:
        windows = task.windows
        # The last of equal windows, so that by default a write belongs to its own operand and not to a read's.
        exact = {window: position for position, window in enumerate(windows)}

        def part(region: Region) -> Part:
            window = exact[region] if region in exact else window_of(region, windows)
            assert window is not None
            return Part(self._numbers[region.data], region.box, window)

        reads, writes, parts = (tuple(map(part, regions)) for regions in (task.reads, task.writes, windows))
        return Work(task, next(self._positions), reads, writes, parts)
