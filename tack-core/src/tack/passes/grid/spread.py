"""A parallel stage as grid stages: one that runs the loop and, if ops follow the loop, one that finishes it.

Each group of the first leaves a partial result for each reduction in scratch memory, and the one group of the second
combines those. No step depends on timing, so the result repeats exactly.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tack.ir import ArrayType, Builder, Function, Op, Rewriter, Target, i32, i64, parameter
from tack.passes.grid.bins import Bins
from tack.passes.grid.geometry import Geometry, shared_among_group
from tack.passes.grid.integers import Integer, floor_power_of_two
from tack.passes.grid.reductions import GroupCombiner, Total, carrier
from tack.passes.grid.stage import ParallelStage

#: A stage whose groups each leave a result gets at most this many times the threads that the device runs at once.
WAVES = 2
#: The most shared memory that a group takes for bins. More would leave room for fewer groups, and for less cache.
BIN_BYTES = 16384


class SpreadStage:
    """The grid stages that replace a parallel stage, and the host code that launches them.

    `scratch` is where it declares the memory that they need, at the top of `main`.
    """

    def __init__(self, stage: ParallelStage, target: Target, group_size: int, scratch: Builder) -> None:
        assert target.grid
        grid = target.grid
        self._stage = stage
        self._reductions = {op.args[0]: op.attrs["operator"] for op in stage.find("reduce")}
        self._accumulations = {op.args[0]: op for op in stage.find("accumulate")}

        self._group_size = floor_power_of_two(min(group_size, grid.max_group_size))
        dtypes = [cell.dtype for cell in self._reductions]
        self._combiner = GroupCombiner(target, self._group_size, dtypes)
        while self._combiner.shared_bytes > grid.shared_bytes and self._group_size > 1:
            self._group_size //= 2
            self._combiner = GroupCombiner(target, self._group_size, dtypes)
        spare_bytes = min(grid.shared_bytes - self._combiner.shared_bytes, BIN_BYTES)
        self._bin_bytes = spare_bytes // max(len(self._accumulations), 1)

        gathers = self._reductions or self._accumulations
        most_groups = max(WAVES * grid.resident_threads // self._group_size, 1) if gathers else None
        self._geometry = Geometry(self._group_size, stage.limits[::-1], grid.max_groups, most_groups)
        self._scratch = [scratch.emit("scratch", type=ArrayType(carrier(dtype)), size=most_groups) for dtype in dtypes]
        self.functions = [self._loop_stage(), *([self._finishing_stage()] if stage.after else [])]

    def launch(self, builder: Builder, args: Sequence[Op]) -> None:
        """In `main`, launch the stages."""
        (loop, *finish), scratch = self.functions, self._scratch
        counts = self._stage.on_host(builder, args, self._stage.counts[::-1])
        with self._geometry.launches(builder, counts) as (groups, placing):
            builder.emit("launch_grid", *(count.op for count in groups), *args, *scratch, *placing, entry=loop.name)
        if finish:
            one = builder.const(1, i64)
            partials = [*scratch, (groups[0] * groups[1] * groups[2]).to(i32).op] if scratch else []
            builder.emit("launch_grid", one, one, one, *args, *partials, entry=finish[0].name)

    def _loop_stage(self) -> Function:
        stage = self._stage
        partials, placing = self._partial_parameters(written=True), self._geometry.parameters()
        thread = _Thread(stage, [*partials, *placing])
        builder = thread.builder
        shared = self._combiner.allocate(builder)
        thread.inline(stage.before)
        thread.totals = self._totals(builder)
        thread.bins = self._bins(thread)

        for bins in thread.bins.values():
            bins.clear()
        if thread.bins:
            builder.emit("barrier")
        with self._geometry.iterations(builder, thread.mapped(reversed(stage.counts)), placing) as indices:
            thread.values.update(zip(reversed(stage.indices), indices, strict=True))
            thread.inline(stage.body.ops)
        if thread.bins:
            builder.emit("barrier")
        for bins in thread.bins.values():
            bins.merge()

        if partials:
            results = self._combiner.combine(builder, shared, list(thread.totals.values()))
            with builder.when(Integer.position(builder, "thread_id") < 1):
                group = _group_number(builder, len(stage.counts))
                for array, result in zip(partials, results, strict=True):
                    builder.emit("store", array, group, builder.cast(result, array.dtype))
        return Function(stage.name, builder.block.freeze(), (self._group_size, 1, 1))

    def _finishing_stage(self) -> Function:
        stage = self._stage
        partials, count = self._partial_parameters(written=False), parameter("groups", i32)
        thread = _Thread(stage, [*partials, count] if partials else [])
        builder = thread.builder
        shared = self._combiner.allocate(builder)
        totals = self._totals(builder)
        if partials:
            with shared_among_group(Integer(builder, count), self._group_size, unroll=8) as group:
                for (cell, total), array in zip(totals.items(), partials, strict=True):
                    total.include(builder.cast(builder.emit("load", array, group.op), cell.dtype))
        results = self._combiner.combine(builder, shared, list(totals.values()))
        with builder.when(Integer.position(builder, "thread_id") < 1):
            thread.inline(stage.before)
            for cell, result in zip(thread.mapped(totals), results, strict=True):
                builder.emit("set", cell, result)
            thread.inline(stage.after)
        return Function(f"{stage.name}_finish", builder.block.freeze(), (self._group_size if partials else 1, 1, 1))

    def _partial_parameters(self, written: bool) -> list[Op]:
        return [parameter("partials", ArrayType(carrier(cell.dtype)), written=written) for cell in self._reductions]

    def _totals(self, builder: Builder) -> dict[Op, Total]:
        return {cell: Total(builder, operator, cell.dtype) for cell, operator in self._reductions.items()}

    def _bins(self, thread: _Thread) -> dict[Op, Bins]:
        bins = {}
        for array, op in self._accumulations.items():
            if self._bin_bytes >= carrier(array.dtype).itemsize:
                size = op.args[-1]
                size = thread.builder.const(size.constant, size.dtype) if size.code == "const" else thread.values[size]
                operator = op.attrs["operator"]
                bins[array] = Bins(
                    thread.builder, thread.values[array], operator, size, self._bin_bytes, self._group_size
                )
        return bins


class _Thread(Rewriter):
    """Copies a stage's ops into a grid stage, sending `reduce` and `accumulate` to the thread's totals and bins."""

    def __init__(self, stage: ParallelStage, extra_params: Sequence[Op]) -> None:
        params = [self.rewrite_parameter(param) for param in stage.params]
        super().__init__(Builder([*params, *extra_params]))
        self.values.update(zip(stage.params, params, strict=True))
        self.totals: dict[Op, Total] = {}
        self.bins: dict[Op, Bins] = {}

    def mapped(self, values: Iterable[Op]) -> list[Op]:
        return [self.values[value] for value in values]

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "reduce":
            self.totals[op.args[0]].include(args[1])
        elif op.code != "accumulate":
            return self.copy(op, args)
        elif op.args[0] in self.bins:
            self.bins[op.args[0]].include(args[1], args[2])
        else:
            self.builder.emit("atomic", *args[:-1], operator=op.attrs["operator"])
        return None


def _group_number(builder: Builder, rank: int) -> Op:
    number = Integer.position(builder, "group_id", rank - 1)
    for axis in reversed(range(rank - 1)):
        number = number * Integer.position(builder, "group_count", axis) + Integer.position(builder, "group_id", axis)
    return number.op
