"""From a finished schedule to a program: tasks become their encodings, and the order of a round becomes waits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tack.tasks.levels import Node, map_stretches, walk
from tack.tasks.machine import HOME
from tack.tasks.planner.schedule import Batch, Schedule, Step, steps_by_unit
from tack.tasks.program import ArrayEntry, Copy, Launch, Operand, Program, Round, Wait


def emit_program(schedule: Schedule) -> Program:
    """Return the program, which refers to no task and no array but by its number."""
    body = map_stretches(schedule.body, lambda batches: (Round(tuple(_round(schedule, each))) for each in batches))
    arrays = tuple(ArrayEntry(data.name, data.dtype, data.shape) for data in schedule.arrays)
    return Program(body, schedule.machine, arrays, schedule.buffers, schedule.graph.digest)


def _round(schedule: Schedule, batch: Batch) -> Iterator[Node]:
    copies, steps = list(walk(batch.body, Copy)), steps_by_unit(walk(batch.body, Step))
    arrivals = Counter(schedule.place_of(target) for copy in copies for target in copy.targets)
    yield from (copy for copy in copies if HOME not in copy.targets)
    slot = 0
    for unit, own in steps.items():
        if arrivals[unit]:
            yield Wait(unit, "copied", arrivals[unit])
        for step in own:
            yield _launch(step, unit, slot)
            slot += step.work.task.staging
    yield from (Wait(unit, "finished", len(own)) for unit, own in steps.items())
    if arrivals[HOME]:
        yield from (copy for copy in copies if HOME in copy.targets)
        yield Wait(HOME, "copied", arrivals[HOME])


def _launch(step: Step, unit: int, slot: int) -> Launch:
    task, position, _, writes, windows = step.work
    written = {part.window for part in writes}
    operands = tuple(Operand(step.buffers[at], window.box, at in written) for at, window in enumerate(windows))
    return Launch(position, unit, task.kind, task.encode(), operands, task.credits, slot, task.staging)
