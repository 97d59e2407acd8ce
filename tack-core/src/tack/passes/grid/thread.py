"""The code of one thread: a stage's ops, with those that involve other threads spelt out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tack.ir import Builder, Op, Rewriter
from tack.passes.grid.bins import Bins
from tack.passes.grid.groups import Group
from tack.passes.grid.integers import Integer
from tack.passes.grid.reductions import Total
from tack.passes.grid.stage import ParallelStage


class Thread(Rewriter):
    """Copies a stage's ops into a new grid stage, which has some more parameters.

    `reduce` goes to `totals`, by cell, and `accumulate` to `bins`, by array. `threads` is this thread's part alone.
    """

    def __init__(self, stage: ParallelStage, group: Group, extra_params: Sequence[Op]) -> None:
        params = [self.rewrite_parameter(param) for param in stage.params]
        super().__init__(Builder([*params, *extra_params]))
        self.values.update(zip(stage.params, params, strict=True))
        self._group = group
        self._shared = group.combiner.allocate(self.builder)
        self._top = self.builder.placeholder()
        self._hoisted = frozenset(stage.shared_arrays)
        self.totals = {cell: Total(self.builder, operator, cell.dtype) for cell, operator in stage.reductions.items()}
        self.bins: dict[Op, Bins] = {}

    def mapped(self, values: Iterable[Op]) -> list[Op]:
        """Return the new values of ops that have been copied."""
        return [self.values[value] for value in values]

    def combine_totals(self) -> list[Op]:
        """Return the group's results for the stage's reductions, which thread 0 alone holds."""
        return self._group.combiner.combine(self.builder, self._shared, self.totals.values())

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        """Emit this thread's part in an op."""
        if op in self._hoisted:
            with self.builder.into(self._top):
                return self.copy(op, args)
        if op.code == "threads":
            self._live_part(op, Integer(self.builder, args[0]))
        elif op.code == "reduce":
            self.totals[op.args[0]].include(args[1])
        elif op.code != "accumulate":
            return self.copy(op, args)
        elif op.args[0] in self.bins:
            self.bins[op.args[0]].include(args[1], args[2])
        else:
            self.builder.emit("atomic", *args[:-1], operator=op.attrs["operator"])
        return None

    def _live_part(self, threads: Op, live: Integer) -> None:
        """Run the region if this thread is live. Every thread then helps to reduce the group's own cells."""
        builder, region, outer = self.builder, threads.regions[0], self.totals
        operators = {op.args[0]: op.attrs["operator"] for op in region.walk() if op.code == "reduce"}
        own = {
            cell: Total(builder, operator, cell.dtype, compensated=False)
            for cell, operator in operators.items()
            if cell not in outer
        }
        place = Integer.position(builder, "thread_id")
        self.values[region.params[0]] = place.op
        self.totals = outer | own
        with builder.when(place < live):
            self.inline(region.ops)
        self.totals = outer
        results = self._group.combiner.combine(builder, self._shared, own.values(), for_everyone=True)
        for cell, total, result in zip(self.mapped(own), own.values(), results, strict=True):
            builder.emit("set", cell, builder.emit(total.operator, builder.emit("get", cell), result))
