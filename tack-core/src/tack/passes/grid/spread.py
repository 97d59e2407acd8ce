"""A parallel stage as grid stages: one that runs the loop and, if ops follow the loop, one that finishes it.

Each group of the first leaves a partial result for each reduction in scratch memory, and the one group of the second
combines those. No step depends on timing, so the result repeats exactly.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import ArrayType, Builder, Function, Grid, Op, i32, i64, parameter
from tack.passes.grid.bins import Bins
from tack.passes.grid.geometry import Geometry, Shape, shared_among_group
from tack.passes.grid.groups import Group
from tack.passes.grid.integers import Integer
from tack.passes.grid.reductions import carrier
from tack.passes.grid.stage import ParallelStage
from tack.passes.grid.thread import Thread

#: A stage that reduces has at most this many times the threads that the device runs at once, to even out their work.
WAVES = 2


class SpreadStage:
    """The grid stages that replace a parallel stage, and the host code that launches them.

    `scratch` is where it declares the memory that they need, at the top of `main`.
    """

    def __init__(self, stage: ParallelStage, grid: Grid, group: Group, shape: Shape, scratch: Builder) -> None:
        self._stage = stage
        self._group = group
        self._accumulations = {op.args[0]: op for op in stage.find("accumulate")}
        # Each group has to clear and merge its bins, so there it pays to have few.
        waves = 1 if self._accumulations else WAVES if stage.reductions else None
        most_groups = waves and max(waves * grid.resident_threads // group.size, 1)
        per_group = 1 if stage.workgroup else group.size
        self._geometry = Geometry(per_group, shape, stage.limits[::-1], grid.max_groups, most_groups)
        self._scratch = [
            scratch.emit("scratch", type=param.type, size=most_groups)
            for param in self._partial_parameters(written=True)
        ]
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
        thread = Thread(stage, self._group, [*partials, *placing])
        builder = thread.builder
        thread.inline(stage.before)
        thread.bins = self._bins(thread)

        for bins in thread.bins.values():
            bins.clear()
        if thread.bins:
            builder.emit("barrier")
        with self._geometry.iterations(builder, thread.mapped(reversed(stage.counts)), placing) as indices:
            thread.values.update(zip(reversed(stage.indices), indices, strict=True))
            thread.inline(stage.body.ops)
            if stage.shared_arrays or any(stage.find("barrier")):
                # The group's next iteration writes the same arrays. And without this, PoCL sends every thread the way
                # that the first one takes through the branches after a conditional barrier.
                builder.emit("barrier")
        if thread.bins:
            builder.emit("barrier")
        for bins in thread.bins.values():
            bins.merge()

        if partials:
            results = thread.combine_totals()
            with builder.when(Integer.position(builder, "thread_id") < 1):
                group = _group_number(builder, len(stage.counts))
                for array, result in zip(partials, results, strict=True):
                    builder.emit("store", array, group, builder.cast(result, array.dtype))
        return Function(stage.name, builder.block.freeze(), (self._group.size, 1, 1), stage.groups_per_core)

    def _finishing_stage(self) -> Function:
        stage = self._stage
        partials, count = self._partial_parameters(written=False), parameter("groups", i32)
        thread = Thread(stage, self._group, [*partials, count] if partials else [])
        builder = thread.builder
        if partials:
            with shared_among_group(Integer(builder, count), self._group.size, unroll=8) as group:
                for (cell, total), array in zip(thread.totals.items(), partials, strict=True):
                    total.include(builder.cast(builder.emit("load", array, group.op), cell.dtype))
        results = thread.combine_totals()
        with builder.when(Integer.position(builder, "thread_id") < 1):
            thread.inline(stage.before)
            for cell, result in zip(thread.mapped(thread.totals), results, strict=True):
                builder.emit("set", cell, result)
            thread.inline(stage.after)
        return Function(f"{stage.name}_finish", builder.block.freeze(), (self._group.size if partials else 1, 1, 1))

    def _partial_parameters(self, written: bool) -> list[Op]:
        return [
            parameter("partials", ArrayType(carrier(cell.dtype)), written=written) for cell in self._stage.reductions
        ]

    def _bins(self, thread: Thread) -> dict[Op, Bins]:
        bins = {}
        for array, op in self._accumulations.items():
            room = self._group.bin_bytes // len(self._accumulations)
            if room >= carrier(array.dtype).itemsize:
                size = op.args[-1]
                size = thread.builder.const(size.constant, size.dtype) if size.code == "const" else thread.values[size]
                operator = op.attrs["operator"]
                bins[array] = Bins(thread.builder, thread.values[array], operator, size, room, self._group.size)
        return bins


def _group_number(builder: Builder, rank: int) -> Op:
    number = Integer.position(builder, "group_id", rank - 1)
    for axis in reversed(range(rank - 1)):
        number = number * Integer.position(builder, "group_count", axis) + Integer.position(builder, "group_id", axis)
    return number.op
