"""Keeping constant zeros from the float ops of a driver that would fold them as if nothing were infinite or signed."""

from __future__ import annotations

from collections.abc import Sequence

from tack.expansions import zeros
from tack.ir import Function, Op, Rewriter, Target
from tack.passes.legalize.inlining import call
from tack.passes.legalize.ops import legalize
from tack.passes.optimize import tidy


def guard_zeros(function: Function, target: Target) -> Function:
    """Rewrite a legal, simplified function until no op that a `.zero` row names has a constant zero operand."""
    while any(_is_exposed(op, target) for op in function.walk()):
        function = tidy(legalize(_Guard(target).run(function), target))
    return function


def _is_exposed(op: Op, target: Target) -> bool:
    code = "mul" if op.code in ("muladd", "fma") else op.code
    if code not in ("add", "sub", "mul", "div") or not op.dtype.is_float:
        return False
    named = {f"{code}.zero", f"{code}.zero:{op.dtype}"} & target.faulty
    return bool(named) and any(arg.constant == 0 for arg in op.args[:2])


class _Guard(Rewriter):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target = target

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not _is_exposed(op, self._target):
            return self.copy(op, args)
        builder, (left, right, *addend) = self.builder, args
        zero_is_right = right.constant == 0
        if op.code == "sub":
            right = builder.emit("neg", right)
        if op.code == "div":
            definition = zeros.over_zero if zero_is_right else zeros.zero_over
        else:
            definition = zeros.plus_zero if op.code in ("add", "sub") else zeros.times_zero
        result = call(builder, definition, (left, right) if zero_is_right else (right, left), op.dtype)
        return builder.emit("add", result, *addend) if addend else result
