"""Small rewrites of a parallel loop, each of which gives another parallel loop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from tack.analysis.effects import defined_values, leaves_iteration
from tack.ir import Block, Builder, Op, Region, Rewriter, i32, i64, identity_of, is_access, parameter
from tack.passes.grid.axes import Axes
from tack.passes.grid.bins import merge_into
from tack.passes.grid.integers import Integer
from tack.passes.grid.stage import ParallelStage

GRID_AXES = 3
#: A scattered load is served by the cache that its neighbours fill, but a scattered store goes all the way out.
STORE_WEIGHT = 3


def confine_continue(stage: ParallelStage) -> ParallelStage:
    """Give the body's `continue` a loop of one trip to leave, so that the body can be placed anywhere."""
    ops = stage.body.ops
    first = next((place for place, op in enumerate(ops) if leaves_iteration(op)), None)
    if first is None:
        return stage
    builder = Builder(stage.indices)
    builder.block.items.extend(ops[:first])
    with builder.counted(builder.const(1, i32), "once"):
        builder.block.items.extend(ops[first:])
    return replace(stage, body=builder.block.freeze())


def reduce_fixed_elements(stage: ParallelStage) -> ParallelStage:
    """Turn each `accumulate` whose element is the same in every iteration into a reduction and one atomic."""
    inside = defined_values(stage.body)
    fixed = [op for op in stage.find("accumulate") if op.args[1].code == "const" or op.args[1] not in inside]
    if not fixed:
        return stage
    before, after = Builder(), Builder()
    cells = {}
    for op in fixed:
        array, offset, operator = op.args[0], op.args[1], op.attrs["operator"]
        cells[op] = before.emit("var", before.const(identity_of(operator, array.dtype), array.dtype))
        if offset.code == "const":
            offset = after.const(offset.constant, offset.dtype)
        merge_into(after, array, offset, operator, after.emit("get", cells[op]))
    return replace(
        stage,
        before=stage.before + before.block.freeze().ops,
        body=_AccumulateInCells(cells).region(stage.body).freeze(),
        after=after.block.freeze().ops + stage.after,
    )


class _AccumulateInCells(Rewriter):
    def __init__(self, cells: dict[Op, Op]) -> None:
        super().__init__()
        self._cells = cells

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op in self._cells:
            return self.builder.emit("reduce", self._cells[op], args[2], operator=op.attrs["operator"])
        return self.copy(op, args)


def order_axes_by_density(stage: ParallelStage) -> ParallelStage:
    """Move to the end the axes along which accesses touch neighbouring elements, as in a transposed array."""
    if len(stage.counts) == 1:
        return stage
    axes = Axes(stage)
    accesses = [op for op in stage.body.walk() if is_access(op)]

    def density(axis: int) -> int:
        dense = [op for op in accesses if axes.offset(op, stage.indices[axis]).stride in (1, -1)]
        return sum(1 if op.code == "load" else STORE_WEIGHT for op in dense)

    order = sorted(range(len(stage.counts)), key=density)
    return replace(
        stage,
        counts=tuple(stage.counts[axis] for axis in order),
        limits=tuple(stage.limits[axis] for axis in order),
        body=Region(stage.body.ops, tuple(stage.indices[axis] for axis in order)),
    )


def merge_outer_axes(stage: ParallelStage) -> ParallelStage:
    """Make one axis of those that a grid has no room for. Only their indices take a division."""
    merged = len(stage.counts) - GRID_AXES + 1
    if merged < 2:
        return stage
    limit = math.prod(max(limit, 1) for limit in stage.limits[:merged])
    dtype = i32 if limit <= i32.max else i64
    builder = Builder()
    counts = [Integer(builder, count).to(dtype) for count in stage.counts[:merged]]
    total = counts[0]
    for count in counts[1:]:
        total = total * count

    body = Block((parameter("outer", dtype), *stage.indices[merged:]))
    rewriter = Rewriter(builder)
    with builder.into(body):
        rest = Integer(builder, body.params[0])
        for axis in reversed(range(1, merged)):
            rewriter.values[stage.indices[axis]] = (rest % counts[axis]).to(stage.indices[axis].dtype).op
            rest = rest // counts[axis]
        rewriter.values[stage.indices[0]] = rest.to(stage.indices[0].dtype).op
        rewriter.inline(stage.body.ops)
    return replace(
        stage,
        before=stage.before + builder.block.freeze().ops,
        counts=(total.op, *stage.counts[merged:]),
        limits=(limit, *stage.limits[merged:]),
        body=body.freeze(),
    )
