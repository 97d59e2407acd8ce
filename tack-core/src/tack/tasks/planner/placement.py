"""Which unit runs each task.

Tasks that could all run at once form a wave, and a wave should take every unit equally long. Each task goes where the
time to fetch what it reads, plus the time by which it would overrun the wave, is least. A tie goes to the unit of
the task before, so neighbouring pieces stay together.
"""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import replace

from tack.tasks.boxes import BoxMap
from tack.tasks.levels import PlanError, map_stretches
from tack.tasks.machine import HOME, Machine
from tack.tasks.planner.schedule import Schedule, Step


def place_tasks(schedule: Schedule) -> Schedule:
    """Give each step a unit."""
    return replace(schedule, body=map_stretches(schedule.body, _Placer(schedule).placed))


class _Placer:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._machine = machine = schedule.machine
        #: For each array, the places that have the latest value of each element.
        self._holders = [BoxMap(data.shape, frozenset([HOME])) for data in schedule.arrays]
        self._has_memory_limits = any(unit.memory for unit in machine.units)
        self._distances = functools.cache(functools.partial(_distances_from, machine))
        self._pinned = functools.cache(functools.partial(_units_called, machine))

    def placed(self, steps: list[Step]) -> list[Step]:
        waves: dict[int, list[Step]] = {}

        def join_wave(step: Step, earliest: int) -> int:
            waves.setdefault(earliest, []).append(step)
            return earliest

        self._schedule.settle(steps, join_wave)
        units = {number: unit for wave in sorted(waves) for number, unit in self._place_wave(waves[wave]).items()}
        return [Step(step.work, step.number, units[step.number]) for step in steps]

    def _place_wave(self, wave: list[Step]) -> dict[int, int]:
        """Return the unit for each step's number, and note what the units then hold."""
        speeds = [unit.speed for unit in self._machine.units]
        costs = [step.work.task.cost for step in wave]
        # The least time that the wave could take.
        length = max(sum(costs) / sum(speeds), max(costs) / max(speeds))
        loads = [0.0] * len(speeds)
        chosen, unit = {}, 0
        # Pinned steps go first, so that the others make room for them.
        for step in sorted(wave, key=lambda step: step.work.task.on is None):
            fetching, cost = self._fetch_times(step), step.work.task.cost
            _, _, unit = min(
                (fetching[each] + max(loads[each] + cost / speeds[each] - length, 0), each != unit, each)
                for each in self._candidates(step)
            )
            loads[unit] += cost / speeds[unit]
            chosen[step.number] = unit
            for array, box, _ in step.work.reads:
                self._holders[array].update(box, frozenset([unit]).union)
        for step in wave:
            for array, box, _ in step.work.writes:
                self._holders[array].fill(box, frozenset([chosen[step.number]]))
        return chosen

    def _fetch_times(self, step: Step) -> list[float]:
        """Return how long each unit would take to get what a step reads."""
        sizes: Counter[frozenset[int]] = Counter()
        for array, box, _ in step.work.reads:
            for part, holders in self._holders[array].items(box):
                sizes[holders] += self._schedule.nbytes(array, part)
        times = [0.0] * len(self._machine.units)
        for holders, size in sizes.items():
            hop = size * self._machine.byte_cost
            times = [time + hop * hops for time, hops in zip(times, self._distances(holders), strict=True)]
        return times

    def _candidates(self, step: Step) -> list[int]:
        """Return the units that may run a step, or raise PlanError with the limit that it breaks."""
        task, units = step.work.task, self._machine.units
        allowed = self._pinned(task.on)
        if task.staging > (self._machine.staging or task.staging):
            raise self._misfit(step, f"{task.staging} bytes of staging, and the machine has {self._machine.staging}")
        credited = [unit for unit in allowed if task.credits <= (units[unit].queue or task.credits)]
        if not credited:
            most = max(units[unit].queue or 0 for unit in allowed)
            raise self._misfit(step, f"{task.credits} credits, and no unit that may run it has more than {most}")
        room = self._schedule.room_for_steps([step]) if self._has_memory_limits else 0
        roomy = [unit for unit in credited if room <= (units[unit].memory or room)]
        if not roomy:
            most = max(units[unit].memory or 0 for unit in credited)
            raise self._misfit(step, f"{room} bytes of memory, and no unit that may run it has more than {most}")
        return roomy

    def _misfit(self, step: Step, need: str) -> PlanError:
        return PlanError(f"a task needs {need}; cut the work into more pieces. It is: {step.work.task.line(None)}")


def _distances_from(machine: Machine, holders: frozenset[int]) -> list[int]:
    """Return how far each unit is from the nearest of some places."""
    units = range(len(machine.units))
    return [0 if unit in holders else min(machine.distance(holder, unit) for holder in holders) for unit in units]


def _units_called(machine: Machine, pin: int | str | None) -> list[int]:
    found = [number for number, unit in enumerate(machine.units) if pin in (None, number, unit.name, *unit.aliases)]
    if not found:
        names = ", ".join(f"{number} ({unit.name})" for number, unit in enumerate(machine.units))
        raise PlanError(f"a task is pinned on {pin!r}, but the units are {names}")
    return found
