"""A second form of a stage whose iterations each walk a long row: a group fetches its rows together.

Alone, the rows' owners would touch a different cache line each, and a few thousand of them could not keep the memory
busy. Here a group has further threads, which carry tiles between the arrays and shared memory. The next tile is on its
way while the owners run through this one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from tack.analysis.symbols import computation
from tack.ir import Builder, Op, Rewriter, Target
from tack.passes.grid.integers import Integer, counted, floor_power_of_two, log2
from tack.passes.grid.owners import GroupWriter, Survey, may_share_rows
from tack.passes.grid.stage import ParallelStage, SecondForm
from tack.passes.grid.walks import Walk, WalkFinder

#: A group is the owners of its rows, and then the carriers. An owner that carried too might wait for its own loads.
ROWS, CARRIERS = 32, 128
#: A group's tiles hold about this much between them, which is also what it has in flight.
TILE_BYTES = 1 << 14
#: The trips that a tile serves are at most `CARRIERS`, and at least this.
LEAST_TRIPS = 32
#: Shorter rows than this are better left to their owners.
LEAST_LENGTH = 192
#: Walks down columns are contiguous as they are. They need help only with this small a share of the device's threads.
FEW_COLUMNS = 8
#: So many groups have enough in flight to keep a core's share of the memory busy.
GROUPS_PER_CORE = 5
_UNROLLING = 16


def share_rows(stage: ParallelStage, target: Target) -> SecondForm | None:
    """Return the form for long rows, if the stage walks any and the device has room for their tiles."""
    assert target.grid
    if not may_share_rows(stage, target.grid) or not (survey := Survey(stage, WalkFinder(stage, target).plan)).plans:
        return None
    widest = max(sum(walk.own_bytes for walk in walks) for walks in survey.plans.values())
    trips = min(floor_power_of_two(TILE_BYTES // (ROWS * widest)), CARRIERS)
    shared = _TileWriter(stage, survey, trips).write(ROWS + CARRIERS, target.grid) if trips >= LEAST_TRIPS else None
    if shared is None:
        return None
    before = Builder()
    applies = survey.are_long(before, LEAST_LENGTH)
    if not any(walk.kind == "row" for walks in survey.plans.values() for walk in walks):
        are_few = Integer(before, stage.counts[0]) <= target.grid.resident_threads // FEW_COLUMNS
        applies = before.emit("and", applies, are_few)
    shared = replace(shared, name=f"{stage.name}_rows", groups_per_core=GROUPS_PER_CORE)
    return SecondForm(replace(shared, before=shared.before + before.block.freeze().ops), applies)


class _TileWriter(GroupWriter[list[Walk]]):
    def __init__(self, stage: ParallelStage, survey: Survey[list[Walk]], trips: int) -> None:
        super().__init__(stage, survey, ROWS)
        self._trips = trips
        self._carrier = self.thread - ROWS
        self._carries = Integer.constant(self.builder, 0) <= self._carrier

    def write_loop(self, loop: Op, count: Integer, plan: list[Walk]) -> None:
        """Each turn fetches a tile into cells, and runs through the one that the turn before it fetched."""
        builder = self.builder
        kinds = [(walk.array.dtype, (1 if walk.kind == "common" else ROWS) * (self._trips + 1)) for walk in plan]
        tiles = dict(zip(plan, self.shared_arrays(kinds), strict=True))
        carried = {
            walk: [builder.emit("var", builder.const(0, walk.array.dtype)) for _ in range(self._share(walk))]
            for walk in plan
            if walk.loads
        }
        turns = ((count - 1) >> log2(self._trips)) + 1
        with counted(turns + 1, "turn", unroll=1) as turn:
            builder.emit("barrier")
            with builder.when(self._carries):
                for walk, cells in carried.items():
                    self._put_down(walk, cells, tiles[walk])
            builder.emit("barrier")
            with builder.when(builder.emit("and", self._carries, turn < turns)):
                for walk, cells in carried.items():
                    self._fetch(loop, walk, cells, turn * self._trips, count)
            start = (turn - 1).max(0) * self._trips
            length = (count - start).min(self._trips).where(Integer.constant(builder, 0, count.op.dtype) < turn, 0)
            with builder.when(self.owns):
                self._run_trips(loop, tiles, start, length)
            if stored := [walk for walk in plan if walk.stores]:
                builder.emit("barrier")
                with builder.when(self._carries):
                    for walk in stored:
                        self._flush(loop, walk, tiles[walk], start, length)
        if stored:
            builder.emit("barrier")

    def _share(self, walk: Walk) -> int:
        return 1 if walk.kind == "common" else ROWS * self._trips // CARRIERS

    def _elements(self, walk: Walk) -> Iterator[tuple[Integer, Integer]]:
        """Yield the row and trip of each element of a tile that this thread carries. Neighbours carry neighbours."""
        width = ROWS if walk.kind == "column" else self._trips
        near, far = self._carrier & (width - 1), self._carrier >> log2(width)
        for number in range(self._share(walk)):
            further = far + number * (CARRIERS // width)
            yield (near, further) if walk.kind == "column" else (further, near)

    def _put_down(self, walk: Walk, cells: Sequence[Op], tile: Op) -> None:
        """Store what this thread has fetched. A common tile may have fewer elements than there are carriers."""
        builder = self.builder
        with builder.when(self._carrier < self._trips) if walk.kind == "common" else nullcontext():
            for (row, trip), cell in zip(self._elements(walk), cells, strict=True):
                builder.emit("store", tile, self._slot(row, trip), builder.emit("get", cell))

    def _slot(self, row: Integer, trip: Integer) -> Op:
        # Rows of odd length start in different banks of shared memory.
        return (row * (self._trips + 1) + trip).op

    def _fetch(self, loop: Op, walk: Walk, cells: Sequence[Op], start: Integer, count: Integer) -> None:
        """Load this thread's part of a tile. Past the last row or trip, it loads that again."""
        last_trip = (count - 1 - start).min(self._trips - 1)
        for (row, trip), cell in zip(self._elements(walk), cells, strict=True):
            offset = self._offset(loop, walk, row.min(self.last_row), start + trip.min(last_trip))
            self.builder.emit("set", cell, self.builder.emit("load", walk.array, offset))

    def _flush(self, loop: Op, walk: Walk, tile: Op, start: Integer, length: Integer) -> None:
        builder = self.builder
        for row, trip in self._elements(walk):
            with builder.when(builder.emit("and", row <= self.last_row, trip < length)):
                value = builder.emit("load", tile, self._slot(row, trip))
                builder.emit("store", walk.array, self._offset(loop, walk, row, start + trip), value)

    def _offset(self, loop: Op, walk: Walk, row: Integer, trip: Integer) -> Op:
        """Compute a walk's offset for some row of the group and some trip."""
        (index,), offset, other = loop.regions[0].params, walk.accesses[0].args[1], Rewriter(self.builder)
        changing = {self.survey.index: (self.top + row).op, index: trip.op}
        again = {op for op, indices in self.survey.positional.items() if not indices.isdisjoint(changing)}
        again = (again | set(loop.regions[0].ops)) - set(changing)
        other.values = {**self.values, **changing}
        other.inline(computation([offset], again))
        return other.values[offset]

    def _run_trips(self, loop: Op, tiles: dict[Walk, Op], start: Integer, length: Integer) -> None:
        builder, (body,), plain = self.builder, loop.regions, self.plain()
        walk_of = {access: walk for walk in tiles for access in walk.accesses}
        with counted(length, body.params[0].attrs["name"], _UNROLLING) as trip:
            self.values[body.params[0]] = (start + trip).op
            for op in body.ops:
                if (walk := walk_of.get(op)) is None:
                    plain.inline([op])
                    continue
                slot = self._slot(Integer.constant(builder, 0) if walk.kind == "common" else self.thread, trip)
                stored = [self.values.get(value, value) for value in op.args[2:]]
                self.values[op] = builder.emit(op.code, tiles[walk], slot, *stored)
