"""Running a `parallel` op by blocks of rows, so that a gang covers a tile of the iterations.

That suits a loop which reads an array down its columns, as a transposition does. It also suits one whose inner loop
loads the same elements for every row, as a matrix product does: several rows then run in step, and load them once.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.effects import jumps_among
from tack.ir import Builder, Op, Region, Rewriter, is_pure, parameter
from tack_backend_cpu.planning.structure import size_of, written_arrays

#: Enough rows that a column of them is a cache line or more.
BLOCK_ROWS = 16
#: The cells that rows in step may carry through a loop between them, before registers spill.
_CARRIED_CELLS = 4
_LARGEST_BODY_IN_STEP = 60


def rows_in_step(body: Region) -> int:
    """Return how many rows should run in step, or 0 if they share no loads."""
    *_, row, column = body.params
    by_row, by_column = _dependents(body, row), _dependents(body, column)
    loops = [op.regions[0] for op in body.walk() if op.code == "for" and op.args[0] not in by_row]
    sharing = [
        loop for loop in loops if any(op.code == "load" and op in by_column and op not in by_row for op in loop.ops)
    ]
    if not sharing:
        return 0
    if size_of(body) > _LARGEST_BODY_IN_STEP or any(jumps_among(body.ops)):
        return 1
    carried = max(len({op.args[0] for op in loop.walk() if op.code == "set"}) for loop in sharing)
    return max(_CARRIED_CELLS // max(carried, 1), 1)


def in_blocks_of_rows(loop: Op, in_step: int) -> Region:
    """Return ops that end in a loop whose every iteration goes down a block of rows, so many at a time."""
    (body,), (*outer_counts, rows, columns) = loop.regions, loop.args
    *outer_indices, _, column = body.params
    builder = Builder()
    builder.location = loop.loc
    height = builder.const(BLOCK_ROWS, rows.dtype)
    partial_block = builder.cast(builder.binary("ne", builder.emit("rem", rows, height), 0), rows.dtype)
    blocks = builder.emit("add", builder.emit("quot", rows, height), partial_block, exact=True)
    block = parameter("block", rows.dtype)
    inner = Builder([*outer_indices, block, column])
    inner.location = loop.loc
    top = inner.emit("mul", block, height, exact=True)
    left = inner.emit("min", inner.emit("sub", rows, top, exact=True), height)
    if in_step > 1:
        step = inner.const(in_step, rows.dtype)
        steps = inner.binary("min", inner.emit("quot", left, step), BLOCK_ROWS // in_step)
        _write_rows(inner, body, top, steps, in_step)
        done = inner.emit("mul", steps, step, exact=True)
        top = inner.emit("add", top, done, exact=True)
        left = inner.binary("min", inner.emit("sub", left, done, exact=True), in_step - 1)
    _write_rows(inner, body, top, left, 1)
    builder.append(Op(loop.code, (*outer_counts, blocks, columns), loop.attrs, (inner.block.freeze(),), None, loop.loc))
    return builder.block.freeze()


def _write_rows(builder: Builder, body: Region, top: Op, steps: Op, in_step: int) -> None:
    row = body.params[-2]
    with builder.counted(steps) as step:
        passed = builder.emit("mul", step, builder.const(in_step, row.dtype), exact=True)
        first = builder.emit("add", top, passed, exact=True)
        copies = [Rewriter(builder) for _ in range(in_step)]
        for number, copy in enumerate(copies):
            copy.values[row] = builder.emit("add", first, builder.const(number, row.dtype), exact=True)
        _write_in_step(builder, body.ops, copies, written_arrays(body))


def _write_in_step(builder: Builder, ops: Sequence[Op], copies: list[Rewriter], written: set[Op]) -> None:
    """Write each op for every copy, or once where they agree. A counted loop on which they agree stays one loop."""
    for op in ops:
        operands = {tuple(copy.values.get(arg, arg) for arg in op.args) for copy in copies}
        agreed = len(operands) == 1
        if agreed and op.code == "for" and not any(jumps_among(op.regions[0].ops)):
            with builder.counted(operands.pop()[0]) as index:
                for copy in copies:
                    copy.values[op.regions[0].params[0]] = index
                _write_in_step(builder, op.regions[0].ops, copies, written)
        elif agreed and (is_pure(op) or (op.code == "load" and op.args[0] not in written)):
            copies[0].inline([op])
            for copy in copies:
                copy.values[op] = copies[0].values[op]
        else:
            for copy in copies:
                copy.inline([op])


def _dependents(body: Region, index: Op) -> set[Op]:
    found = {index}
    for op in body.walk():
        if not found.isdisjoint(op.args):
            found.add(op.args[0] if op.code == "set" else op)
    return found
