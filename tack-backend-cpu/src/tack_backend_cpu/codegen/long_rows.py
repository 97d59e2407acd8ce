"""Running the rows of a `parallel` op as one long row, where the arrays turn out to allow it.

A loop over an image's three channels then fills its lanes. Only the counts change: the outer index stays 0 while the
last one runs on, which gives the very same offsets.
"""

from __future__ import annotations

from tack.ir import Op, i32, is_access
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import Value
from tack_backend_cpu.planning.axes import linear_offsets


def merged_counts(loop: Op, values: Values) -> list[Value]:
    """Return a loop's counts, as i64, with each axis folded into the last if that changes no offset."""
    counts, (body,) = [values.base(count) for count in loop.args], loop.regions
    linear = linear_offsets(body) if len(counts) > 1 else None
    if linear is None:
        return counts
    offsets = dict.fromkeys(op.args[1] for op in body.walk() if not op.regions and is_access(op))
    along_row = _slopes(linear, body.params[-1], values, counts[0])
    narrow = any(op.dtype.bits < 64 for op in (body.params[-1], *linear))
    for axis in reversed(range(len(counts) - 1)):
        slopes, length = _slopes(linear, body.params[axis], values, counts[0]), counts[axis] * counts[-1]
        follows = length <= (i32.max // 2 if narrow else 2**62)
        for offset in offsets:
            if offset in slopes or offset in along_row:
                zero = length.like(0)
                follows &= slopes.get(offset, zero).equals(along_row.get(offset, zero) * counts[-1])
        counts[-1] = follows.select(length, counts[-1])
        counts[axis] = follows.select(length.like(1), counts[axis])
    return counts


def _slopes(linear: list[Op], index: Op, values: Values, model: Value) -> dict[Op, Value]:
    """Return how much each op that depends on an index grows with it."""
    slopes, zero = {index: model.like(1)}, model.like(0)
    for op in linear:
        if not any(arg in slopes for arg in op.args):
            continue
        parts = [slopes.get(arg) or (values.base(arg) if op.code == "mul" else zero) for arg in op.args]
        if op.code == "neg":
            slopes[op] = zero - parts[0]
        else:
            slopes[op] = parts[0] if op.code == "cast" else parts[0].apply(op.code, parts[1])
    return slopes
