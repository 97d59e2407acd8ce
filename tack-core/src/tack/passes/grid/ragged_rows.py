"""Short rows that follow each other in memory, as a sparse matrix's do: a group fetches them as one stretch.

In `for k in range(starts[i], starts[i + 1])`, what a trip loads often depends on `k` alone. Any thread can then load
it, so neighbouring threads take neighbouring `k`, and pass what they find to the owners through shared memory. A group
first checks that each row ends where the next begins, since only then would its trips have reached every such `k`.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from tack.analysis.symbols import in_order
from tack.ir import Op, Region, Rewriter, Target, i32, i64
from tack.passes.grid.integers import Integer, counted, log2
from tack.passes.grid.loads_ahead import batch_size, early_loads, write_batches
from tack.passes.grid.owners import GroupWriter, Survey, may_share_rows
from tack.passes.grid.stage import ParallelStage

GROUP = 32
#: A tile of longer rows would keep too few owners busy. These are for one row, and for the mean of a group's.
LONGEST_ROW, LONGEST_MEAN = 512, 64
#: The most positions that a thread fetches for one tile. Shared memory comes out of the cache that longer rows need.
MOST_FETCHED = 8


class _Ragged(NamedTuple):
    """A loop's `position` is its `start` plus its index. Its `loads` depend on that alone."""

    start: Op
    position: Op
    loads: list[Op]
    #: The ops that lead from the position to the loads.
    fetching: list[Op]
    #: How many trips load together where the rows are not shared.
    batch: int

    @property
    def fetched(self) -> int:
        """How many positions a thread fetches for one tile."""
        return min(self.batch, MOST_FETCHED)


def share_ragged_rows(stage: ParallelStage, target: Target) -> ParallelStage | None:
    """Return a stage as a loop over groups, if it has such rows."""
    assert target.grid
    if not may_share_rows(stage, target.grid):
        return None
    survey, size = Survey(stage, partial(_plan, target)), max(GROUP, target.grid.subgroup_size)
    return _RaggedWriter(stage, survey, size).write(size, target.grid) if survey.plans else None


def _plan(target: Target, survey: Survey[_Ragged], loop: Op) -> _Ragged | None:
    (count,), (trip,) = loop.args, loop.regions
    loads, own = early_loads(trip, survey.written), set(trip.ops)
    batch = batch_size(trip, loads, target)
    if not batch or survey.is_common(count) or count.type not in (i32, i64) or any(op.dtype.bits < 32 for op in loads):
        return None
    for start, position in _positions(trip):
        needed = _behind(loads, own - {position})
        # Rows that start at an index overlap, and have their own ways of sharing loads.
        is_loaded = any(op.code == "load" for op in _behind([start], survey.inside))
        if is_loaded and position in needed and all(op in own or survey.is_common(op) for op in needed):
            return _Ragged(start, position, loads, [op for op in needed if op in own and op is not position], batch)
    return None


def _behind(values: list[Op], through: set[Op]) -> list[Op]:
    """Return some values and what they are computed from, in order, looking through some ops only."""
    return in_order(values, lambda op: op.args if op in through else ())


def _positions(trip: Region) -> list[tuple[Op, Op]]:
    """Return each sum of a value from outside a loop and its index, after that value."""
    indices = {*trip.params, *(op for op in trip.ops if op.code == "cast" and op.args == trip.params)}
    sums = [op for op in trip.ops if op.code == "add" and op.type in (i32, i64)]
    pairs = [(start, op) for op in sums for start, index in (op.args, op.args[::-1]) if index in indices]
    # Positions wrap as their type does, so a start that is narrowed on its way there serves as it was.
    pairs = [(start.args[0] if start in trip.ops and start.code == "cast" else start, op) for start, op in pairs]
    return [(start, op) for start, op in pairs if start not in (*trip.ops, *indices) and start.dtype.is_integer]


class _RaggedWriter(GroupWriter[_Ragged]):
    def __init__(self, stage: ParallelStage, survey: Survey[_Ragged], size: int) -> None:
        super().__init__(stage, survey, size)
        self._size = size

    def write_loop(self, loop: Op, count: Integer, plan: _Ragged) -> None:
        builder, (trip,), room = self.builder, loop.regions, plan.fetched * self._size
        kinds = [(i64, self._size), (i64, self._size), (i32, 1), *((load.dtype, room) for load in plan.loads)]
        starts, ends, flag, *tiles = self.shared_arrays(kinds)
        start = builder.cast(self.values.get(plan.start, plan.start), i64)
        first, length = self._stretch(start, count, starts, ends, flag)
        is_shared = Integer.constant(builder, 0) < length
        begin = Integer(builder, builder.cast(builder.emit("sub", start, first), i32)).where(is_shared, 0)
        with counted(((length - 1) >> log2(room)) + 1, "turn", unroll=1) as turn:
            base = turn * room
            builder.emit("barrier")
            self._fetch(plan, tiles, first, base, length)
            builder.emit("barrier")
            with builder.when(self.owns):
                low, high = begin.max(base), (begin + count).min(base + room)
                self._run_trips(trip, dict(zip(plan.loads, tiles, strict=True)), low - begin, low - base, high - low)
        with builder.when(builder.emit("and", self.owns, builder.emit("not", is_shared))):
            write_batches(self.plain(), trip, count, plan.loads, plan.batch)

    def _stretch(self, start: Op, count: Integer, starts: Op, ends: Op, flag: Op) -> tuple[Op, Integer]:
        """Return where the group's rows begin, and their length in all. That is 0 unless they should be shared."""
        builder, emit, thread = self.builder, self.builder.emit, self.thread
        zero = builder.const(0, i32)
        emit("barrier")
        emit("store", starts, thread.op, start)
        emit("store", ends, thread.op, emit("add", start, count.to(i64).op))
        emit("store", flag, zero, builder.const(1, i32))
        emit("barrier")
        has_gap = emit("ne", emit("load", ends, (thread - 1).max(0).op), start)
        is_misplaced = emit("and", has_gap, Integer(builder, zero) < thread)
        with builder.when(emit("and", self.owns, emit("or", is_misplaced, emit("not", count <= LONGEST_ROW)))):
            emit("store", flag, zero, zero)
        emit("barrier")
        first = emit("load", starts, zero)
        total = Integer(builder, builder.cast(emit("sub", emit("load", ends, self.last_row.op), first), i32))
        suits = emit("and", emit("ne", emit("load", flag, zero), zero), total <= LONGEST_MEAN * self._size)
        return first, total.where(suits, 0)

    def _fetch(self, plan: _Ragged, tiles: list[Op], first: Op, base: Integer, length: Integer) -> None:
        """Load this thread's part of the tiles, and only then store it. Past the end, it loads the last again."""
        builder, fetched = self.builder, []
        for number in range(plan.fetched):
            slot, other = self.thread + number * self._size, Rewriter(builder)
            position = builder.emit("add", first, (base + slot).min(length - 1).to(i64).op)
            other.values = {**self.values, plan.position: builder.cast(position, plan.position.dtype)}
            other.inline(plan.fetching)
            fetched += [(tile, slot.op, other.values[load]) for load, tile in zip(plan.loads, tiles, strict=True)]
        for store in fetched:
            builder.emit("store", *store)

    def _run_trips(self, trip: Region, tiles: dict[Op, Op], first: Integer, slot: Integer, count: Integer) -> None:
        (index,) = trip.params
        with counted(count, index.attrs["name"], unroll=4) as step:
            self.values[index] = (first + step).to(index.dtype).op
            self.values.update(
                {load: self.builder.emit("load", tile, (slot + step).op) for load, tile in tiles.items()}
            )
            self.plain().inline(op for op in trip.ops if op not in tiles)
