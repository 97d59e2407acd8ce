"""What a plan runs on, as plain data: units, the distances between them, and their limits."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tack.tasks.levels import PlanError

#: Stands, in place of a unit's or a buffer's number, for where the arrays are before and after a run.
HOME = -1


@dataclass(frozen=True)
class Unit:
    """Something that runs tasks, one after another, on a memory of its own. A limit of None is no limit."""

    name: str
    #: Its coordinates. The distance between two places is the sum of the differences, as XY routing makes it.
    position: tuple[int, ...] = ()
    #: How many bytes it holds.
    memory: int | None = None
    #: How many credits' worth of tasks it accepts in a round.
    queue: int | None = None
    #: A task takes its cost divided by this.
    speed: float = 1.0
    #: Other names by which a task may be pinned to it.
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require_limits(f"unit {self.name!r}", memory=self.memory, queue=self.queue)
        if not 0 < self.speed < math.inf:
            raise PlanError(f"the speed of unit {self.name!r} must be a positive number, not {self.speed!r}")


@dataclass(frozen=True)
class Machine:
    """Units, and a home that holds every array. Without coordinates, any two places are 1 apart."""

    units: tuple[Unit, ...]
    #: The home's coordinates.
    home: tuple[int, ...] = ()
    #: How many bytes of encoded tasks a round may have, over all units. Each round uses the same space again.
    staging: int | None = None
    #: Whether one copy can deliver to several units.
    multicast: bool = False
    #: The time to move a byte over a distance of 1, on the scale of the tasks' costs.
    byte_cost: float = 1.0
    #: Each buffer starts on a multiple of this many bytes.
    alignment: int = 16

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", tuple(self.units))
        if not self.units or not all(isinstance(unit, Unit) for unit in self.units):
            raise PlanError("a machine needs one tasks.Unit or more")
        _require_limits("a machine", staging=self.staging, alignment=self.alignment)
        if not 0 <= self.byte_cost < math.inf:
            raise PlanError(f"a machine's byte_cost must be a number from 0 up, not {self.byte_cost!r}")
        if any(len(unit.position) != len(self.home) for unit in self.units):
            raise PlanError("a machine's home and each of its units must have the same number of coordinates")

    def distance(self, first: int, second: int) -> int:
        """Return the hops between two places, each a unit's number or `HOME`. Different places are at least 1 apart."""
        if first == second:
            return 0
        ends = (self.home if place == HOME else self.units[place].position for place in (first, second))
        return max(sum(abs(one - other) for one, other in zip(*ends, strict=True)), 1)

    def aligned(self, size: int) -> int:
        """Return the bytes that a buffer of some size takes up."""
        return size + -size % self.alignment

    def name_of(self, place: int) -> str:
        """Name a unit or the home, for people."""
        return "home" if place == HOME else f"unit {place}"


def _require_limits(owner: str, **limits: int | None) -> None:
    for name, limit in limits.items():
        if limit is not None and (type(limit) is not int or limit < 1):
            raise PlanError(f"the {name} of {owner} must be a positive int, not {limit!r}")
