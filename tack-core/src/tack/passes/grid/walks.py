"""Finding the inner loops in which each thread walks along a row, or down a column, of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tack.analysis.effects import can_move_accesses
from tack.analysis.polynomials import ONE, Polynomial
from tack.ir import Op, Target, i32, i64
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import weight
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.owners import Survey
from tack.passes.grid.stage import ParallelStage

#: A trip of more `weight` than this is bound by its arithmetic, however its operands arrive.
_HEAVIEST_TRIP = 100
#: Rows that start closer together than this many elements share their cache lines.
_FAR = 32


@dataclass(frozen=True, eq=False)
class Walk:
    """The accesses of a loop to one element in each trip. In a `common` walk, that is the same for every thread."""

    kind: Literal["row", "column", "common"]
    accesses: tuple[Op, ...]

    @property
    def array(self) -> Op:
        """The array that it walks."""
        return self.accesses[0].args[0]

    @property
    def loads(self) -> bool:
        """Whether it reads the element. A store comes after that."""
        return self.accesses[0].code == "load"

    @property
    def stores(self) -> bool:
        """Whether it writes the element."""
        return self.accesses[-1].code == "store"

    @property
    def own_bytes(self) -> int:
        """What it moves for one thread alone, in each trip."""
        return 0 if self.kind == "common" else self.array.dtype.itemsize


class WalkFinder:
    """Finds the walks in the loops of a stage with one axis."""

    def __init__(self, stage: ParallelStage, target: Target) -> None:
        self._axes = Axes(stage)
        self._target = target
        self._offsets = Offsets(stage)

    def plan(self, survey: Survey[list[Walk]], loop: Op) -> list[Walk] | None:
        """Return a light loop's walks, if the host knows its length and some of them are a thread's own."""
        (count,), (trip,) = loop.args, loop.regions
        if (
            count not in survey.on_host
            or count.type not in (i32, i64)
            or weight(trip.ops, self._target) > _HEAVIEST_TRIP
        ):
            return None
        groups: dict[tuple[Op, Polynomial], list[Op]] = {}
        for op in trip.ops:
            if op.code in ("load", "store") and trip.params[0] in survey.positional.get(op.args[1], ()):
                array = op.args[0]
                if array.dtype.bits >= 32 and can_move_accesses(array, trip, self._offsets.__getitem__):
                    groups.setdefault((array, self._offsets[op.args[1]]), []).append(op)
        kinds = {key: self._kind(survey, group[-1], trip.params[0]) for key, group in groups.items()}
        walks = [Walk(kind, tuple(groups[key])) for key, kind in kinds.items() if kind]
        return walks if any(walk.own_bytes for walk in walks) else None

    def _kind(self, survey: Survey[list[Walk]], access: Op, trip: Op) -> Literal["row", "column", "common"] | None:
        if survey.is_common(access.args[1]):
            return "common" if access.args[0] not in survey.written else None
        along_trips = self._offsets[access.args[1]].slope(self._offsets.symbol(trip))
        along_threads = self._axes.offset(access, survey.index).stride
        if along_trips in (ONE, -ONE):
            return "row" if along_threads is None or abs(along_threads) >= _FAR else None
        return "column" if along_threads in (1, -1) and not along_trips.is_constant else None
