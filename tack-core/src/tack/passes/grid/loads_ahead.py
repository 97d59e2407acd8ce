"""Loads ahead in ragged rows: a thread asks for the operands of several trips before it uses the first.

The rows of a sparse matrix are too short and uneven for a compiler's unrolling, which leaves up to a batch of trips to
run one by one, each waiting for its own loads.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace

from tack.analysis.effects import Changes
from tack.analysis.symbols import computation, in_order
from tack.ir import Op, Region, Rewriter, Target, is_pure, walk
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import CODE_BUDGET, weight
from tack.passes.grid.integers import Integer, counted, floor_power_of_two, log2
from tack.passes.grid.owners import is_straight
from tack.passes.grid.stage import ParallelStage

#: A batch is as many trips as bring in this much, within these limits.
BATCH_BYTES, LEAST_TRIPS, MOST_TRIPS = 128, 4, 16


def load_ahead(stage: ParallelStage, target: Target) -> ParallelStage:
    """Run in batches each light, innermost loop whose count differs from thread to thread."""
    return replace(stage, body=_Batcher(stage, target).region(stage.body).freeze())


def early_loads(trip: Region, written: Container[Op]) -> list[Op]:
    """Return the loads that need nothing from an earlier trip, and that the rest of their own trip uses."""
    late: set[Op] = set()
    for op in trip.ops:
        if not (is_pure(op) or (op.code == "load" and op.args[0] not in written)) or not late.isdisjoint(op.args):
            late.update(walk(op))
    needed = in_order(late, lambda op: op.args if op in late or op.code != "load" else ())
    return [op for op in trip.ops if op.code == "load" and op not in late and op in needed]


def batch_size(trip: Region, early: Sequence[Op], target: Target, budget: int = CODE_BUDGET) -> int | None:
    """Return how many trips should load together, or None if that would be too few to pay."""
    if not early:
        return None
    room = min(BATCH_BYTES // sum(load.dtype.itemsize for load in early), budget // weight(trip.ops, target))
    return floor_power_of_two(min(room, MOST_TRIPS)) if room >= LEAST_TRIPS else None


def write_batches(rewriter: Rewriter, trip: Region, count: Integer, early: Sequence[Op], size: int) -> None:
    """Write a loop whose count is not negative: for each batch, its early loads and then all the rest."""
    builder, values, (index,), own = rewriter.builder, rewriter.values, trip.params, set(trip.ops)
    fetching = computation(early, own)
    with counted(((count - 1) >> log2(size)) + 1, "batch", unroll=1) as batch:
        first = batch * size
        runs = [Integer.constant(builder, number, count.op.dtype) < count - first for number in range(size)]
        cells = [{load: builder.emit("var", builder.const(0, load.dtype)) for load in early} for _ in runs]
        for number, condition in enumerate(runs):
            with builder.when(condition):
                values[index] = (first + number).op
                rewriter.inline(fetching)
                for load, cell in cells[number].items():
                    builder.emit("set", cell, values[load])
        for number, condition in enumerate(runs):
            with builder.when(condition):
                values[index] = (first + number).op
                values.update({load: builder.emit("get", cell) for load, cell in cells[number].items()})
                rewriter.inline(op for op in trip.ops if op not in early)


class _Batcher(Rewriter):
    def __init__(self, stage: ParallelStage, target: Target) -> None:
        super().__init__()
        self._axes = Axes(stage)
        self._target = target
        self._written = Changes().among(stage.body.ops)
        self._budget = CODE_BUDGET

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        is_ragged = op.code == "for" and "unroll" not in op.attrs and self._axes.of(op.args[0])
        if is_ragged and args[0].dtype.is_signed and is_straight(trip := op.regions[0]):
            early = early_loads(trip, self._written)
            if size := batch_size(trip, early, self._target, self._budget):
                self._budget -= size * weight(trip.ops, self._target)
                write_batches(self, trip, Integer(self.builder, args[0]).max(0), early, size)
                return None
        return self.copy(op, args)
