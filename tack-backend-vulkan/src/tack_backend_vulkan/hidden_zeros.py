"""Keeps NVIDIA's compiler from two folds that it gets wrong, by adding a zero that it cannot see.

- It folds a negation wrongly into most instructions that use it, but rightly into an addition.
- It garbles the upper word of a u64 sum or difference that a comparison and a select make saturate.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import Function, Op, Rewriter, u64
from tack.passes.legalize.fast_math import hidden_zero


def hide_from_folding(stage: Function) -> Function:
    """Return a stage that computes the same, with a hidden zero added to each negation and ordering of u64."""
    return _Hider().run(stage) if any(_may_negate(op) or _orders_u64(op) for op in stage.walk()) else stage


def _may_negate(op: Op) -> bool:
    """Tell whether an op is a negation of up to 32 bits, or may become one when the driver unrolls or folds."""
    if op.code not in ("neg", "sub", "mul") or not op.dtype.is_integer or op.dtype.bits > 32:
        return False
    if op.code == "mul":
        return any(arg.constant == op.dtype(-1) for arg in op.args)
    return op.args[-1].code != "const"


def _orders_u64(op: Op) -> bool:
    return op.code in ("lt", "le") and op.args[0].dtype is u64


class _Hider(Rewriter):
    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        value = self.copy(op, [self._hidden(args[0]), args[1]] if _orders_u64(op) else args)
        return self._hidden(value) if value and _may_negate(op) else value

    def _hidden(self, value: Op) -> Op:
        return self.builder.emit("add", value, hidden_zero(self.builder, value.dtype))
