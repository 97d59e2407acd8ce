"""Where on its unit each window lies. Windows that touch share a buffer, so neighbours on one unit copy nothing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tack.tasks.boxes import Box, clusters
from tack.tasks.levels import map_stretches, walk
from tack.tasks.planner.schedule import Batch, Schedule, Step, steps_by_unit, windows_by_array
from tack.tasks.program import Buffer


def assign_buffers(schedule: Schedule) -> Schedule:
    """Lay out a unit's memory once if all its windows fit at once, and otherwise afresh for each round."""
    buffers: list[Buffer] = []

    def lay_out(steps: Iterable[Step], resident: bool) -> dict[tuple[int | None, int, Box], int]:
        numbers: dict[tuple[int | None, int, Box], int] = {}
        for unit, own in steps_by_unit(steps).items():
            offset = 0
            for array, boxes in windows_by_array(own if schedule.resident[unit] == resident else ()).items():
                hulls, made = clusters(boxes), {}
                for box in sorted(set(hulls.values())):
                    made[box] = len(buffers)
                    buffers.append(Buffer(unit, array, box, offset, resident))
                    offset += schedule.machine.aligned(schedule.nbytes(array, box))
                numbers |= {(unit, array, box): made[around] for box, around in hulls.items()}
        return numbers

    lasting = lay_out(schedule.walk(Step), resident=True)

    def with_buffers(batch: Batch) -> Batch:
        passing = lay_out(walk(batch.body, Step), resident=False)
        steps = []
        for step in walk(batch.body, Step):
            keys = ((step.unit, array, box) for array, box, _ in step.work.windows)
            numbers = tuple(lasting[key] if key in lasting else passing[key] for key in keys)
            steps.append(Step(step.work, step.number, step.unit, numbers))
        return Batch(tuple(steps))

    body = map_stretches(schedule.body, lambda batches: map(with_buffers, batches))
    return replace(schedule, body=body, buffers=tuple(buffers))
