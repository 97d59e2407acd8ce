"""Turning a loop over rows into a loop over groups, whose threads help each other through some inner loops.

The trips of an inner loop keep their order, so a row has one thread, its *owner*. All of a group's threads go through
the code around those loops, in order to reach their barriers, but only owners act there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from tack.analysis.effects import Changes, defined_values, jumps_among
from tack.analysis.symbols import in_order
from tack.ir import ArrayType, Builder, DType, Grid, Op, Region, Rewriter, i32, i64, is_pure, parameter
from tack.passes.grid.costs import is_long_loop
from tack.passes.grid.integers import Integer, log2
from tack.passes.grid.stage import ParallelStage
from tack.passes.idioms import joined, runs_anywhere

Plan = TypeVar("Plan")


def may_share(stage: ParallelStage, grid: Grid) -> bool:
    """Tell whether a stage has a long inner loop, and no other plan for its threads' memory."""
    is_taken = any(stage.find("accumulate")) or any(stage.find("allocate"))
    return not (is_taken or grid.slow_barriers) and any(map(is_long_loop, stage.find("for")))


def may_share_rows(stage: ParallelStage, grid: Grid) -> bool:
    """Tell whether such a stage has one axis, whose iterations are whole rows."""
    return len(stage.counts) == 1 and not stage.is_scheduled and may_share(stage, grid)


class Survey(Generic[Plan]):
    """Asks for a `plan` for each straight, long `for` that all the iterations of a stage reach together."""

    def __init__(self, stage: ParallelStage, plan: Callable[[Survey[Plan], Op], Plan | None]) -> None:
        self.index = stage.indices[-1]
        self.inside = defined_values(stage.body)
        self.written = Changes().among(stage.body.ops)
        #: The values that any thread can compute from the indices. Each has the indices that it depends on.
        self.positional: dict[Op, frozenset[Op]] = {index: frozenset([index]) for index in stage.indices}
        #: The values that the host can compute too.
        self.on_host = set(stage.params)
        self.plans: dict[Op, Plan] = {}
        #: The branches and loops around those that have a plan.
        self.nests: set[Op] = set()
        self._indices = frozenset(stage.indices)
        self._plan = plan
        self._note(stage.before)
        self._visit(stage.body)

    def is_common(self, value: Op) -> bool:
        """Tell whether every iteration of the stage computes the same value."""
        return value not in self.inside or self._indices.isdisjoint(self.positional.get(value, self._indices))

    def is_repeatable(self, op: Op) -> bool:
        """Tell whether an op gives the same for the same operands, whenever it runs."""
        return is_pure(op) or (op.code == "load" and op.args[0] not in self.written)

    def are_long(self, builder: Builder, least: int) -> Op:
        """Add a test that each loop with a plan has so many trips. The host must know their counts."""
        counts, host = [loop.args[0] for loop in self.plans], Rewriter(builder)
        host.inline(op for op in in_order(counts, lambda op: op.args) if op.code != "param")
        limit = Integer.constant(builder, least, i64)
        return joined(builder, "and", [limit <= Integer(builder, host.values.get(count, count)) for count in counts])

    def _note(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if runs_anywhere(op) and self.on_host.issuperset(op.args):
                self.on_host.add(op)
            if self.is_repeatable(op) and all(arg in self.positional or arg not in self.inside for arg in op.args):
                self.positional[op] = frozenset().union(*(self.positional.get(arg, ()) for arg in op.args))

    def _visit(self, region: Region) -> bool:
        """Go through a region that all threads enter together, and tell whether it has a plan."""
        if any(jumps_among(region.ops)):
            return False
        self._note(region.ops)
        for op in region.ops:
            if op.code in ("if", "for") and self.is_common(op.args[0]):
                self.positional.update({index: frozenset([index]) for index in op.regions[0].params})
                if sum(map(self._visit, op.regions)):
                    self.nests.add(op)
            if op.code == "for" and is_long_loop(op) and is_straight(op.regions[0]) and (plan := self._plan(self, op)):
                self.plans[op] = plan
        return any(op in self.nests or op in self.plans for op in region.ops)


def is_straight(trip: Region) -> bool:
    """Tell whether a loop's body neither jumps nor holds a long loop."""
    return not any(jumps_among(trip.ops)) and not any(map(is_long_loop, trip.walk()))


class GroupWriter(Rewriter, Generic[Plan]):
    """Writes the body for a group of some `rows`. A subclass writes the loops that have a plan."""

    def __init__(self, stage: ParallelStage, survey: Survey[Plan], rows: int) -> None:
        group = parameter("group", survey.index.dtype)
        super().__init__(Builder([group]))
        self.survey = survey
        self._stage = stage
        self._rows = rows
        self._arrays: dict[tuple[DType, int, int], Op] = {}
        self._declarations = self.builder.placeholder()
        self.thread = Integer.position(self.builder, "thread_id")
        self.top = Integer(self.builder, group) * rows
        #: The number, within the group, of its last row. The threads past it repeat its position.
        self.last_row = (Integer(self.builder, stage.counts[0]) - 1 - self.top).min(rows - 1).to(i32)
        self.owns = self.thread <= self.last_row
        self.values[survey.index] = (self.top + self.thread.min(self.last_row)).op

    def write(self, size: int, grid: Grid) -> ParallelStage | None:
        """Return the stage for groups of a size, or None if the device has no room for one."""
        stage, before = self._stage, Builder()
        self.inline(stage.body.ops)
        groups = ((Integer(before, stage.counts[0]) - 1) >> log2(self._rows)) + 1
        # The rest is for reductions.
        fits = sum(dtype.itemsize * length for dtype, length, _ in self._arrays) <= grid.shared_bytes * 3 // 4
        if not fits or size > grid.max_group_size:
            return None
        return replace(
            stage,
            before=stage.before + before.block.freeze().ops,
            counts=(groups.op,),
            limits=(-(-stage.limits[0] // self._rows),),
            body=self.builder.block.freeze(),
            workgroup=size,
        )

    def write_loop(self, loop: Op, count: Integer, plan: Plan) -> None:
        """Write a loop that has a plan. Its count is not negative."""
        raise NotImplementedError

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        """Emit an op for all threads if that is harmless, and else for the owners."""
        builder, survey = self.builder, self.survey
        if op in survey.plans:
            self.write_loop(op, Integer(builder, args[0]).max(0), survey.plans[op])
            return None
        if op in survey.nests or op in survey.positional or op.code in ("var", "get", "set"):
            return self.copy(op, args)
        cell = builder.emit("var", builder.const(0, op.dtype)) if op.type else None
        with builder.when(self.owns):
            value = self.plain().copy(op, args)
            if cell and value:
                builder.emit("set", cell, value)
        return cell and builder.emit("get", cell)

    def plain(self) -> Rewriter:
        """Return a rewriter of the same values that only copies."""
        plain = Rewriter(self.builder)
        plain.values = self.values
        return plain

    def shared_arrays(self, kinds: Sequence[tuple[DType, int]]) -> list[Op]:
        """Return distinct shared arrays of some types and lengths. The next call gives the same ones again."""
        keys = [(*kind, kinds[:place].count(kind)) for place, kind in enumerate(kinds)]
        with self.builder.into(self._declarations):
            for dtype, length, number in keys:
                if (dtype, length, number) not in self._arrays:
                    array = self.builder.emit("allocate", type=ArrayType(dtype, space="shared"), shape=(length,))
                    self._arrays[dtype, length, number] = array
        return [self._arrays[key] for key in keys]
