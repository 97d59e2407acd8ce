"""Packing steps into rounds, within each unit's queue and memory and the machine's staging."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tack.tasks.boxes import Box, whole
from tack.tasks.levels import map_stretches
from tack.tasks.planner.schedule import Batch, Schedule, Step, windows_by_array


def pack_rounds(schedule: Schedule) -> Schedule:
    """Put each step in the first round that follows its dependences and is still open to its unit."""
    return replace(schedule, body=map_stretches(schedule.body, lambda steps: _Packer(schedule).packed(steps)))


@dataclass
class _Held:
    """The windows of one array that a unit needs in a round, and at least the bytes that they take."""

    boxes: set[Box] = field(default_factory=set)
    size: int = 0
    #: Whether all are whole rows. Then they take no more together than apart, which a row and a column would.
    are_rows: bool = True


@dataclass
class _Share:
    """What one unit has been given in one round."""

    credits: int = 0
    memory: int = 0
    held: dict[int, _Held] = field(default_factory=dict)


class _Packer:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._rounds: list[list[Step]] = []
        self._staged: list[int] = []
        self._shares: dict[tuple[int, int], _Share] = {}
        # A round that has turned one of a unit's steps away is closed to it, and points to a later one to try.
        self._closed: list[dict[int, int]] = [{} for _ in schedule.machine.units]

    def packed(self, steps: list[Step]) -> list[Batch]:
        self._schedule.settle(steps, self._choose)
        return [Batch(tuple(members)) for members in self._rounds]

    def _choose(self, step: Step, earliest: int) -> int:
        assert step.unit is not None
        closed, number, passed = self._closed[step.unit], earliest, []
        while number in closed or not self._take(step, step.unit, number):
            passed.append(number)
            number = closed.get(number, number + 1)
        closed.update(dict.fromkeys(passed, number))
        return number

    def _take(self, step: Step, unit: int, number: int) -> bool:
        """Add a step to a round if it fits. Placement has made sure that it fits an empty one."""
        if number == len(self._rounds):
            self._rounds.append([])
            self._staged.append(0)
        machine, task = self._schedule.machine, step.work.task
        share = self._shares.setdefault((unit, number), _Share())
        credits, staged = share.credits + task.credits, self._staged[number] + task.staging
        if credits > (machine.units[unit].queue or credits) or staged > (machine.staging or staged):
            return False
        # If this fails the round is closed to the unit, so nothing needs to be undone.
        if not self._schedule.resident[unit] and self._hold(step, share) > (machine.units[unit].memory or 0):
            return False
        share.credits, self._staged[number] = credits, staged
        self._rounds[number].append(step)
        return True

    def _hold(self, step: Step, share: _Share) -> int:
        """Add a step's windows to a share, and return the memory that it then needs."""
        schedule = self._schedule
        for array, boxes in windows_by_array([step]).items():
            held, row = share.held.setdefault(array, _Held()), whole(schedule.arrays[array].shape)[1:]
            new = boxes - held.boxes
            held.boxes |= new
            held.are_rows &= all(box[1:] == row for box in new)
            size = held.size + schedule.room_for(array, new) if held.are_rows else schedule.room_for(array, held.boxes)
            share.memory += size - held.size
            held.size = size
        return share.memory
