"""Loads ahead in ragged rows: a thread asks for the operands of several trips before it uses the first.

The rows of a sparse matrix are too short and uneven for a compiler's unrolling, which leaves up to a batch of trips to
run one by one, each waiting for its own loads.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tack.analysis.effects import Changes, jumps_among
from tack.analysis.symbols import in_order
from tack.ir import Op, Region, Rewriter, Target, is_pure, walk
from tack.passes.grid.axes import Axes
from tack.passes.grid.costs import CODE_BUDGET, is_long_loop, weight
from tack.passes.grid.integers import Integer, counted, floor_power_of_two, log2
from tack.passes.grid.stage import ParallelStage

#: A batch is as many trips as bring in this much, within these limits.
BATCH_BYTES, LEAST_TRIPS, MOST_TRIPS = 128, 4, 16


def load_ahead(stage: ParallelStage, target: Target) -> ParallelStage:
    """Run in batches each light, innermost loop whose count differs from thread to thread."""
    return replace(stage, body=_Batcher(stage, target).region(stage.body).freeze())


class _Batcher(Rewriter):
    def __init__(self, stage: ParallelStage, target: Target) -> None:
        super().__init__()
        self._axes = Axes(stage)
        self._target = target
        self._written = Changes().among(stage.body.ops)
        self._budget = CODE_BUDGET

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        is_ragged = op.code == "for" and "unroll" not in op.attrs and self._axes.of(op.args[0])
        early = self._early_loads(op.regions[0]) if is_ragged and args[0].dtype.is_signed else []
        if early:
            each = weight(op.regions[0].ops, self._target)
            room = min(BATCH_BYTES // sum(load.dtype.itemsize for load in early), self._budget // each, MOST_TRIPS)
            if room >= LEAST_TRIPS:
                self._budget -= floor_power_of_two(room) * each
                self._in_batches(op.regions[0], Integer(self.builder, args[0]), early, floor_power_of_two(room))
                return None
        return self.copy(op, args)

    def _early_loads(self, trip: Region) -> list[Op]:
        """Return the loads that need nothing from an earlier trip, and that the rest of their own trip uses."""
        if any(jumps_among(trip.ops)) or any(map(is_long_loop, trip.walk())):
            return []
        late: set[Op] = set()
        for op in trip.ops:
            if not (is_pure(op) or (op.code == "load" and op.args[0] not in self._written)) or late & set(op.args):
                late.update(walk(op))
        loads = {op for op in trip.ops if op.code == "load"} - late
        needed = in_order(late, lambda op: op.args if op in late or op.code != "load" else ())
        return [op for op in trip.ops if op in loads and op in needed]

    def _in_batches(self, trip: Region, count: Integer, early: Sequence[Op], size: int) -> None:
        builder, (index,), own = self.builder, trip.params, set(trip.ops)
        fetching = [op for op in in_order(early, lambda op: op.args if op in own else ()) if op in own]
        count = count.max(0)
        with counted(((count - 1) >> log2(size)) + 1, "batch", unroll=1) as batch:
            first = batch * size
            runs = [Integer.constant(builder, number, count.op.dtype) < count - first for number in range(size)]
            cells = [{load: builder.emit("var", builder.const(0, load.dtype)) for load in early} for _ in runs]
            for number, condition in enumerate(runs):
                with builder.when(condition):
                    self.values[index] = (first + number).op
                    self.inline(fetching)
                    for load, cell in cells[number].items():
                        builder.emit("set", cell, self.values[load])
            for number, condition in enumerate(runs):
                with builder.when(condition):
                    self.values[index] = (first + number).op
                    self.values.update({load: builder.emit("get", cell) for load, cell in cells[number].items()})
                    self.inline(op for op in trip.ops if op not in early)
