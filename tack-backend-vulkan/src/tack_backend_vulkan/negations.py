"""Keeps integer negations from NVIDIA's compiler, which folds them wrongly into the instruction that uses them.

It folds them rightly into an addition. So each is followed by the addition of a zero that the compiler cannot see.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import Function, Op, Rewriter, u32


def isolate_negations(stage: Function) -> Function:
    """Return a stage that computes the same, in which only additions use a negation."""
    return _Isolator().run(stage) if any(map(_may_negate, stage.walk())) else stage


def _may_negate(op: Op) -> bool:
    """Tell whether an op is a negation of up to 32 bits, or may become one when the driver unrolls or folds."""
    if op.code not in ("neg", "sub", "mul") or not op.dtype.is_integer or op.dtype.bits > 32:
        return False
    if op.code == "mul":
        return any(arg.constant == op.dtype(-1) for arg in op.args)
    return op.args[-1].code != "const"


class _Isolator(Rewriter):
    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        value = self.copy(op, args)
        if not _may_negate(op):
            return value
        builder = self.builder
        # A grid has at least one group, and fewer than 2**31.
        last_group = builder.binary("sub", builder.cast(builder.emit("group_count", axis=2), u32), 1)
        zero = builder.cast(builder.binary("shr_unchecked", last_group, 31), op.dtype)
        return builder.emit("add", value, zero)
