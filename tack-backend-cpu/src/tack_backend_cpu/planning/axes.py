"""Other shapes that a `parallel` op's iterations can be given."""

from __future__ import annotations

from tack.ir import Builder, Op, Region, Rewriter, is_access, parameter
from tack_backend_cpu.planning.structure import defined_values

#: The rows in a block: enough that a column of them is a cache line or more.
BLOCK_ROWS = 16


def with_last(loop: Op, last: int) -> Op:
    """Return a loop with one of its axes moved to the end."""
    order = [*(axis for axis in range(len(loop.args)) if axis != last), last]
    body = Region(loop.regions[0].ops, tuple(loop.regions[0].params[axis] for axis in order))
    return Op(loop.code, tuple(loop.args[axis] for axis in order), loop.attrs, (body,), None, loop.loc)


def in_blocks_of_rows(loop: Op) -> Region:
    """Return ops that end in a loop whose every iteration goes down a few rows, so that a gang covers a tile."""
    (body,), (*outer_counts, rows, columns) = loop.regions, loop.args
    *outer_indices, row, column = body.params
    builder = Builder()
    builder.location = loop.loc
    height = builder.const(BLOCK_ROWS, rows.dtype)
    partial_block = builder.cast(builder.binary("ne", builder.emit("rem", rows, height), 0), rows.dtype)
    blocks = builder.emit("add", builder.emit("quot", rows, height), partial_block, exact=True)
    block = parameter("block", rows.dtype)
    inner = Builder([*outer_indices, block, column])
    inner.location = loop.loc
    top = inner.emit("mul", block, height, exact=True)
    with inner.counted(inner.emit("min", inner.emit("sub", rows, top, exact=True), height)) as step:
        rewriter = Rewriter(inner)
        rewriter.values[row] = inner.emit("add", top, step, exact=True)
        rewriter.inline(body.ops)
    builder.append(Op(loop.code, (*outer_counts, blocks, columns), loop.attrs, (inner.block.freeze(),), None, loop.loc))
    return builder.block.freeze()


def shares_loads_between_rows(body: Region) -> bool:
    """Tell whether an inner loop loads along the last axis what it would load for the next row too."""
    *_, row, column = body.params
    by_row, by_column = _dependents(body, row), _dependents(body, column)
    inner = (op for loop in body.walk() if loop.code == "for" for op in loop.regions[0].ops)
    return any(op.code == "load" and op in by_column and op not in by_row for op in inner)


def _dependents(body: Region, index: Op) -> set[Op]:
    found = {index}
    for op in body.walk():
        if not found.isdisjoint(op.args):
            found.add(op.args[0] if op.code == "set" else op)
    return found


def linear_offsets(body: Region) -> list[Op] | None:
    """Return the ops that are linear in a body's indices, in order, if the indices serve for nothing but such offsets.

    Where each row of every array then starts just as the one before ends, the rows can run as one long row.
    """
    inside, linear = defined_values(body), dict.fromkeys(body.params)
    for op in body.walk():
        positions = [position for position, arg in enumerate(op.args) if arg in linear]
        if not positions or (not op.regions and is_access(op) and positions == [1]):
            continue
        if not _stays_linear(op, len(positions)) or any(arg in inside and arg not in linear for arg in _factors(op)):
            return None
        linear[op] = None
    return [op for op in linear if op.code != "param"]


def _factors(op: Op) -> list[Op]:
    return [arg for arg in op.args if arg.code != "const"] if op.code == "mul" else []


def _stays_linear(op: Op, linear_operands: int) -> bool:
    if op.code == "cast":
        # An index of the long row is checked to fit its type. A product of it is not, so must not be widened.
        widens = op.dtype.bits > op.args[0].dtype.bits and op.args[0].code != "param"
        return op.dtype.is_signed and op.dtype.bits >= 32 and not widens
    return op.code in ("add", "sub", "neg") or (op.code == "mul" and linear_operands == 1)
