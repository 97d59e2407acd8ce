"""Second forms of a stage like a matrix product: a group runs a patch of it, and loads each operand only once.

The threads carry a tile of each panel into shared memory, and each then runs the tile's trips for all its iterations,
jammed. The next tile is on its way meanwhile. A patch may reach past the loop's edge: its *spare* iterations take the
indices of the last real ones, and skip every op that is not harmless.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tack.analysis.effects import free_values
from tack.analysis.symbols import computation
from tack.ir import ArrayType, Builder, Grid, Op, Region, Rewriter, Target, i32, i64, parameter
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import is_long_loop
from tack.passes.grid.integers import Integer, at_least, counted, log2
from tack.passes.grid.jam import Iteration, Jam
from tack.passes.grid.owners import Survey, may_share
from tack.passes.grid.panels import Panel, PanelFinder, is_harmless
from tack.passes.grid.patches import Patch, Side, choose_patches
from tack.passes.grid.reductions import carrier
from tack.passes.grid.stage import ParallelStage, SecondForm
from tack.passes.idioms import joined

#: Shorter loops than this are better left to the threads alone. It is at least a tile's trips.
LEAST_LENGTH = 16
#: So many threads keep a core busy. On today's GPUs that leaves each of them 128 registers.
THREADS_PER_CORE = 512


def share_panels(stage: ParallelStage, target: Target) -> list[SecondForm]:
    """Return the forms for products, largest first, if all the stage's long loops have panels."""
    assert target.grid
    if len(stage.counts) < 2 or not may_share(stage, target.grid) or any(stage.find("reduce")):
        return []
    axes = Axes(stage)
    survey = Survey(stage, PanelFinder(stage, axes).plan)
    if any(is_long_loop(op) and op not in survey.plans and op not in survey.nests for op in stage.body.walk()):
        return []
    return [
        _form(stage, survey, patch, _PatchWriter(stage, axes, survey, patch).write(), target.grid)
        for patch in choose_patches(stage, axes, survey.plans, target)
    ]


def _form(stage: ParallelStage, survey: Survey[list[Panel]], patch: Patch, body: Region, grid: Grid) -> SecondForm:
    """Make the loop over patches. It applies if there are enough of them, and more than half of each side is real."""
    before = Builder()
    lengths = [1 for _ in stage.counts[:-2]] + [side.length for side in patch.sides.values()]
    extents = [(Integer(before, count), length) for count, length in zip(stage.counts, lengths, strict=True)]
    groups = [((count - 1) >> log2(length)) + 1 for count, length in extents]
    tests = [Integer.constant(before, length // 2, i64) < count for count, length in extents]
    tests.append(at_least(groups, grid.resident_threads // patch.least_occupancy // patch.group_size))
    applies = joined(before, "and", [*tests, survey.are_long(before, LEAST_LENGTH)])
    shared = replace(
        stage,
        name=f"{stage.name}_panels{lengths[-1]}",
        before=stage.before + before.block.freeze().ops,
        counts=tuple(count.op for count in groups),
        limits=tuple(-(-limit // length) for limit, length in zip(stage.limits, lengths, strict=True)),
        body=body,
        workgroup=patch.group_size,
        groups_per_core=THREADS_PER_CORE // patch.group_size,
    )
    return SecondForm(shared, applies)


class _Span(NamedTuple):
    """A side of this group's patch: its first index, its last real position, and this thread's place along it."""

    side: Side
    first: Integer
    last: Integer
    place: Integer

    def index_at(self, position: Integer) -> Op:
        return (self.first + position.min(self.last)).op


class _Carried(NamedTuple):
    """An element that this thread carries into each tile of a panel: its index and trip, and where it goes."""

    index_value: Op
    trip: Integer
    offset: Integer
    cell: Op


class _PatchWriter(Jam):
    def __init__(self, stage: ParallelStage, axes: Axes, survey: Survey[list[Panel]], patch: Patch) -> None:
        groups = [parameter("patch", index.dtype) for index in patch.sides]
        super().__init__(Builder([*stage.indices[:-2], *groups]), axes, frozenset(), 1)
        self._stage, self._survey, self._patch = stage, survey, patch
        self._declarations = self._builder.placeholder()
        self._thread = Integer.position(self._builder, "thread_id")
        across = patch.sides[stage.indices[-1]].threads
        places = self._thread >> log2(across), self._thread & (across - 1)
        self._spans = {
            index: self._span(patch.sides[index], group, count, place)
            for index, group, count, place in zip(patch.sides, groups, stage.counts[-2:], places, strict=True)
        }
        #: For each value that an index has in this thread: its number among them, and whether it is real.
        self._numbers: dict[Op, int] = {}
        self._is_real: dict[Op, Op] = {}
        #: The indices that are known to be real where ops are being added.
        self._guarded: frozenset[Op] = frozenset()

    def write(self) -> Region:
        own = [[(index, value) for value in self._own_indices(span)] for index, span in self._spans.items()]
        self.emit(self._stage.body.ops, [dict(iteration) for iteration in itertools.product(*own)])
        return self._builder.block.freeze()

    def _span(self, side: Side, group: Op, count: Op, place: Integer) -> _Span:
        first = Integer(self._builder, group) * side.length
        return _Span(side, first, (Integer(self._builder, count) - 1 - first).min(side.length - 1).to(i32), place)

    def _own_indices(self, span: _Span) -> Iterator[Op]:
        for number in range(span.side.share):
            position = span.place + number * span.side.threads
            index = span.index_at(position)
            self._numbers[index], self._is_real[index] = number, position <= span.last
            yield index

    def _once(self, op: Op, iterations: Sequence[Iteration]) -> None:
        if op in self._survey.plans:
            self._write_loop(op, iterations)
            return
        deciding = self._axes.of(op) | self._axes.control(op)
        doubtful = [index for index in self._spans if index in deciding - self._guarded]
        if not doubtful or is_harmless(op, self._survey):
            super()._once(op, iterations)
            return
        builder, first, outer = self._builder, iterations[0], self._guarded
        cell = op.type and builder.emit("var", builder.const(0, op.dtype))
        self._guarded = outer.union(doubtful)
        with builder.when(joined(builder, "and", [self._is_real[first[index]] for index in doubtful])):
            super()._once(op, iterations)
            if cell:
                builder.emit("set", cell, self._value(op, first))
        self._guarded = outer
        if cell:
            self._values[self._key(op, first)] = builder.emit("get", cell)

    def _write_loop(self, loop: Op, iterations: Sequence[Iteration]) -> None:
        """Run through whole tiles. The last is moved back to end with the loop, and only its new trips run."""
        builder, trips = self._builder, self._patch.trips
        count = Integer(builder, self._value(loop.args[0], iterations[0]))
        with builder.into(self._declarations):
            tiles = {panel: self._allocate(panel) for panel in self._survey.plans[loop]}
        carried = {panel: list(self._carried(panel)) for panel in tiles}
        zero, turns = Integer.constant(builder, 0, count.op.dtype), count >> log2(trips)
        self._fetch(loop, carried, zero, iterations[0])
        with counted(turns, "turn", unroll=1) as turn:
            half = self._put_down(tiles, carried, turn)
            self._fetch(loop, carried, ((turn + 1) * trips).min(count - trips), iterations[0])
            with counted(Integer.constant(builder, trips), "trip", self._patch.unrolling) as trip:
                self._run_trip(loop, tiles, half + trip, turn * trips + trip, iterations)
        half, left = self._put_down(tiles, carried, turns), (count & (trips - 1)).to(i32)
        with counted(left, "trip", unroll=1) as trip:
            self._run_trip(loop, tiles, half + trips - left + trip, turns * trips + trip, iterations)
        builder.emit("barrier")

    def _allocate(self, panel: Panel) -> Op:
        type = ArrayType(carrier(panel.load.dtype), space="shared")
        return self._builder.emit("allocate", type=type, shape=(self._patch.shared_length(panel),))

    def _carried(self, panel: Panel) -> Iterator[_Carried]:
        """Deal out a tile's elements so that neighbouring threads load neighbouring ones."""
        builder, span = self._builder, self._spans[panel.index]
        size, trips = self._patch.group_size, self._patch.trips
        width = trips if panel.runs_along_trips else span.side.length
        near, far = self._thread & (width - 1), self._thread >> log2(width)
        for number in range(span.side.length * trips // size):
            further = far + number * (size // width)
            trip, slot = (near, further) if panel.runs_along_trips else (further, near)
            cell = builder.emit("var", builder.const(0, panel.load.dtype))
            yield _Carried(span.index_at(span.side.position(slot)), trip, trip * span.side.pitch + slot, cell)

    def _fetch(self, loop: Op, carried: dict[Panel, list[_Carried]], start: Integer, iteration: Iteration) -> None:
        """Load this thread's part of the tiles that start at some trip."""
        (trip,) = loop.regions
        for panel, elements in carried.items():
            again = {op for op, indices in self._survey.positional.items() if panel.index in indices}
            ops = computation([panel.load], again.union(trip.ops) - {panel.index})
            for element in elements:
                other = Rewriter(self._builder)
                other.values = {value: self._value(value, iteration) for value in free_values(ops)}
                other.values |= {panel.index: element.index_value, trip.params[0]: (start + element.trip).op}
                other.inline(ops)
                self._builder.emit("set", element.cell, other.values[panel.load])

    def _put_down(self, tiles: dict[Panel, Op], carried: dict[Panel, list[_Carried]], turn: Integer) -> Integer:
        """Store what has been fetched in a turn's half of the shared arrays, and return that half's first line."""
        builder, half = self._builder, (turn & 1).to(i32) * self._patch.trips
        for panel, tile in tiles.items():
            start = half * self._spans[panel.index].side.pitch
            for element in carried[panel]:
                value = builder.cast(builder.emit("get", element.cell), tile.dtype)
                builder.emit("store", tile, (start + element.offset).op, value)
        builder.emit("barrier")
        return half

    def _run_trip(
        self, loop: Op, tiles: dict[Panel, Op], line: Integer, trip: Integer, iterations: Sequence[Iteration]
    ) -> None:
        """Run one trip for all the iterations, with the panels' values from a line of the shared arrays."""
        builder, (body,) = self._builder, loop.regions
        self._values[self._key(body.params[0], iterations[0])] = trip.op
        for panel, tile in tiles.items():
            span = self._spans[panel.index]
            for first, *_ in self._sharing(panel.load, iterations):
                slot = span.side.slot(span.place, self._numbers[first[panel.index]])
                value = builder.emit("load", tile, (line * span.side.pitch + slot).op)
                self._values[self._key(panel.load, first)] = builder.cast(value, panel.load.dtype)
        loads = {panel.load for panel in tiles}
        self.emit([op for op in body.ops if op not in loads], iterations)
