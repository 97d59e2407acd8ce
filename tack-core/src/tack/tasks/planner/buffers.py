"""Where on its unit each window lies. Windows that touch share a buffer, so neighbours on one unit copy nothing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tack.tasks.boxes import Box, clusters
from tack.tasks.levels import map_stretches, walk
from tack.tasks.planner.schedule import Batch, Schedule, Step, steps_by_unit, windows_by_array
from tack.tasks.program import Buffer

#: The number of the buffer that holds each window, by its unit, its array and its box.
_Numbers = dict[tuple[int | None, int, Box], int]


def assign_buffers(schedule: Schedule) -> Schedule:
    """Lay out a unit's memory once if all its windows fit at once, and otherwise afresh for each round."""
    buffers: list[Buffer] = []
    lasting = _lay_out(schedule, schedule.walk(Step), buffers, resident=True)

    def with_buffers(batch: Batch) -> Batch:
        steps = list(walk(batch.body, Step))
        passing = _lay_out(schedule, steps, buffers, resident=False)
        return Batch(tuple(_with_numbers(step, lasting, passing) for step in steps))

    body = map_stretches(schedule.body, lambda batches: map(with_buffers, batches))
    return replace(schedule, body=body, buffers=tuple(buffers))


def _lay_out(schedule: Schedule, steps: Iterable[Step], buffers: list[Buffer], resident: bool) -> _Numbers:
    """Add buffers for the windows of some steps, on the units that are resident or else on the others."""
    numbers: _Numbers = {}
    for unit, own in steps_by_unit(steps).items():
        if schedule.resident[unit] != resident:
            continue
        offset = 0
        for array, boxes in windows_by_array(own).items():
            hulls, made = clusters(boxes), {}
            for hull in sorted(set(hulls.values())):
                made[hull] = len(buffers)
                buffers.append(Buffer(unit, array, hull, offset, resident))
                offset += schedule.machine.aligned(schedule.nbytes(array, hull))
            numbers |= {(unit, array, box): made[hull] for box, hull in hulls.items()}
    return numbers


def _with_numbers(step: Step, lasting: _Numbers, passing: _Numbers) -> Step:
    keys = ((step.unit, array, box) for array, box, _ in step.work.windows)
    numbers = tuple(lasting[key] if key in lasting else passing[key] for key in keys)
    return Step(step.work, step.number, step.unit, numbers)
