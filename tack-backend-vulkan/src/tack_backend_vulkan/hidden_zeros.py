"""Keeps NVIDIA's compiler from folds that it gets wrong, by adding a zero that it cannot see.

- It folds a negation wrongly into most instructions that use it, but rightly into an addition.
- It finds such negations in any arithmetic that ends in 8 or 16 bits, as in the low byte of `x * 255`.
- It garbles the upper word of a u64 sum or difference that a comparison and a select make saturate.
- It loses the sign of an i64 `x + x` that is compared with a constant.

In 64 bits the zero goes nowhere else. Beside a signed division it makes the compiler go wrong where it was right.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import Function, Op, Rewriter, i64, u64
from tack.passes.legalize.fast_math import hidden_zero

_ARITHMETIC = frozenset({"neg", "add", "sub", "mul", "shl_unchecked"})


def hide_from_folding(stage: Function) -> Function:
    """Return a stage that computes the same, with a hidden zero wherever one of those folds could start."""
    return _Hider().run(stage) if any(_may_negate(op) or _operands_to_hide(op) for op in stage.walk()) else stage


def _may_negate(op: Op) -> bool:
    """Tell whether an op is a negation of up to 32 bits, or may become one when the driver unrolls or folds."""
    if op.code not in (*_ARITHMETIC, "cast") or not op.dtype.is_integer or op.dtype.bits > 32:
        return False
    if op.dtype.bits < 32:
        return op.code != "cast" or op.args[0].dtype.bits > op.dtype.bits
    if op.code == "mul":
        return any(arg.constant == op.dtype(-1) for arg in op.args)
    return op.code in ("neg", "sub") and op.args[-1].code != "const"


def _operands_to_hide(op: Op) -> Sequence[int]:
    if op.code not in ("lt", "le"):
        return ()
    if op.args[0].dtype is u64:
        return (0,)
    return [place for place in (0, 1) if op.args[place].code == "const" and _is_doubled_i64(op.args[1 - place])]


def _is_doubled_i64(value: Op) -> bool:
    if value.dtype is not i64 or len(value.args) != 2:
        return False
    left, right = value.args
    if value.code == "mul":
        return 2 in (left.constant, right.constant)
    return (value.code == "add" and left is right) or (value.code == "shl_unchecked" and right.constant == 1)


class _Hider(Rewriter):
    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        hidden = _operands_to_hide(op)
        value = self.copy(op, [self._hidden(arg) if place in hidden else arg for place, arg in enumerate(args)])
        return self._hidden(value) if value and _may_negate(op) else value

    def _hidden(self, value: Op) -> Op:
        return self.builder.emit("add", value, hidden_zero(self.builder, value.dtype))
