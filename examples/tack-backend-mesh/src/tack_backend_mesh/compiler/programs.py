"""Splitting a stage into programs, each of which tasks run from start to end.

    setup    One lane runs what precedes the parallel loop. Its results are each reduction's starting value, the loop's
             counts, and the other values that are needed later. They follow the stage's own arguments from then on.
    body     A lane runs an iteration. A task's results are its share of each reduction.
    combine  A lane reads one task's shares. It runs on its own results until one task is left.
    finish   One lane runs what follows the loop, with the totals in place of the starting values.

A serial stage is only a `finish`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tack.analysis.effects import free_values, jumps_among
from tack.ir import ArrayType, Builder, Function, Op, i32, i64, parameter
from tack_backend_mesh.encodings import SLOT

#: These ops need no operands, so each program that uses one repeats it.
_REPEATED = ("const", "allocate")


class Program(NamedTuple):
    """Ops to run in each lane. A result is a value or a cell, and the operator that combines the lanes' own."""

    role: str
    arguments: Sequence[Op]
    ops: Sequence[Op]
    indices: Sequence[Op] = ()
    results: Sequence[tuple[Op, str]] = ()


def split_stage(stage: Function) -> Iterator[Program]:
    """Yield the programs that a stage needs."""
    ops = stage.body.ops
    place = next((place for place, op in enumerate(ops) if op.code == "parallel"), None)
    if place is None:
        yield Program("finish", stage.params, ops)
        return
    before, loop, after = ops[:place], ops[place], ops[place + 1 :]
    region = loop.regions[0]
    reductions = {op.args[0]: op.attrs["operator"] for op in region.walk() if op.code == "reduce"}
    needed = [value for value in free_values([loop, *after]) if value not in stage.params]
    repeated = [value for value in needed if value.code in _REPEATED]
    carried = [*reductions, *loop.args]
    carried += [value for value in needed if value not in (*carried, *repeated)]
    arguments = [*stage.params, *carried]

    yield Program("setup", stage.params, before, results=[(value, "exchange") for value in carried])
    yield Program("body", arguments, [*repeated, *_iteration(region.ops)], region.params, list(reductions.items()))
    if reductions:
        yield _combining(reductions)
    if after:
        yield Program("finish", arguments, [*repeated, *after])


def _iteration(ops: Sequence[Op]) -> Sequence[Op]:
    """Give a `continue` of the parallel loop a loop to leave: one of a single trip."""
    if not any(jumps_among(ops)):
        return ops
    builder = Builder()
    with builder.counted(builder.const(1, i32)):
        builder.block.items.extend(ops)
    return builder.block.freeze().ops


def _combining(reductions: Mapping[Op, str]) -> Program:
    """Return a program whose arguments point to the first task's share of each reduction."""
    builder, task = Builder(), parameter("task", i64)
    arrays = [parameter("shares", ArrayType(cell.dtype)) for cell in reductions]
    shares = [
        builder.emit("load", array, builder.binary("mul", task, SLOT * len(arrays) // array.dtype.itemsize))
        for array in arrays
    ]
    results = list(zip(shares, reductions.values(), strict=True))
    return Program("combine", arrays, builder.block.freeze().ops, [task], results)
