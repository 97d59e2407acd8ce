"""Finding the inner loops in which each thread walks along a row, or down a column, of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tack.analysis.effects import Changes, defined_values, jumps_among
from tack.analysis.polynomials import ONE, Polynomial
from tack.ir import Op, Region, Target, i32, i64, is_access, is_pure
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import is_long_loop, weight
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.stage import ParallelStage
from tack.passes.idioms import runs_anywhere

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


def can_move(array: Op, trip: Region, offsets: Offsets) -> bool:
    """Tell whether an array's loads may come early and its store late: no trip reads what has been written."""
    *earlier, last = (op for op in trip.walk() if is_access(op) and op.args[0] is array)
    if any(op.code != "load" for op in earlier):
        return False
    one_element = all(offsets[op.args[1]] == offsets[last.args[1]] for op in earlier)
    return last.code == "load" or (last.code == "store" and one_element)


class Walks:
    """A survey of a stage with one axis."""

    def __init__(self, stage: ParallelStage, target: Target) -> None:
        (self._index,) = stage.indices
        self._axes = Axes(stage)
        self._target = target
        self._offsets = Offsets(stage)
        self._written = Changes().among(stage.body.ops)
        self._inside = defined_values(stage.body)
        #: The walks of each loop that has any. Every iteration of the stage reaches it, with the same count.
        self.loops: dict[Op, list[Walk]] = {}
        #: The branches and loops around those.
        self.nests: set[Op] = set()
        #: The values that any thread can compute from the indices. Each has the indices that it depends on.
        self.positional: dict[Op, frozenset[Op]] = {self._index: frozenset(stage.indices)}
        #: The values that the host can compute too.
        self._on_host = set(stage.params)
        self._note(stage.before)
        self._survey(stage.body)

    def _note(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if runs_anywhere(op) and self._on_host.issuperset(op.args):
                self._on_host.add(op)
            repeatable = is_pure(op) or (op.code == "load" and op.args[0] not in self._written)
            if repeatable and all(arg in self.positional or arg not in self._inside for arg in op.args):
                self.positional[op] = frozenset().union(*(self.positional.get(arg, ()) for arg in op.args))

    def _is_common(self, value: Op) -> bool:
        return value not in self._inside or self._index not in self.positional.get(value, [self._index])

    def _survey(self, region: Region) -> bool:
        """Go through a region that all threads enter together, and tell whether it has a walk."""
        if any(jumps_among(region.ops)):
            return False
        self._note(region.ops)
        nests = [op for op in region.ops if op.code in ("if", "for") and self._is_common(op.args[0])]
        for op in nests:
            self.positional.update({index: frozenset([index]) for index in op.regions[0].params})
            if sum(map(self._survey, op.regions)):
                self.nests.add(op)
            elif self._may_walk(op) and any(walk.kind != "common" for walk in self._walks(op.regions[0])):
                self.loops[op] = self._walks(op.regions[0])
        return any(op in self.nests or op in self.loops for op in nests)

    def _may_walk(self, op: Op) -> bool:
        if not is_long_loop(op) or op.args[0] not in self._on_host or op.args[0].type not in (i32, i64):
            return False
        (trip,) = op.regions
        is_straight = not any(jumps_among(trip.ops)) and not any(map(is_long_loop, trip.walk()))
        return is_straight and weight(trip.ops, self._target) <= _HEAVIEST_TRIP

    def _walks(self, trip: Region) -> list[Walk]:
        groups: dict[tuple[Op, Polynomial], list[Op]] = {}
        for op in trip.ops:
            if op.code in ("load", "store") and trip.params[0] in self.positional.get(op.args[1], ()):
                array = op.args[0]
                if array not in self._inside and array.dtype.bits >= 32 and can_move(array, trip, self._offsets):
                    groups.setdefault((array, self._offsets[op.args[1]]), []).append(op)
        kinds = {key: self._kind(group[-1], trip.params[0]) for key, group in groups.items()}
        return [Walk(kind, tuple(groups[key])) for key, kind in kinds.items() if kind]

    def _kind(self, access: Op, trip: Op) -> Literal["row", "column", "common"] | None:
        if self._is_common(access.args[1]):
            return "common" if access.args[0] not in self._written else None
        along_trips = self._offsets[access.args[1]].slope(self._offsets.symbol(trip))
        along_threads = self._axes.offset(access, self._index).stride
        if along_trips in (ONE, -ONE):
            return "row" if along_threads is None or abs(along_threads) >= _FAR else None
        return "column" if along_threads in (1, -1) and not along_trips.is_constant else None
