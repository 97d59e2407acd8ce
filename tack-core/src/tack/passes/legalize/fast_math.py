"""Keeping float arithmetic as it is written, in a language that has no way to turn fast math off.

A compiler regroups, fuses or folds an op only if it knows where the operands come from. So each float operand passes
through an integer op with a zero that no compiler can see. The op depends on the operand's place, so that not even
`x - x` shows two equal operands.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tack.ir import OPS, Builder, DType, Function, Op, Rewriter, integer_type, u32

__all__ = ["hidden_zero", "pin_floats"]

_DISGUISES = ("xor", "add", "or")
#: These only move bits.
_HARMLESS = ("bitcast", "select")


def hidden_zero(builder: Builder, dtype: DType) -> Op:
    """Add to a grid stage an integer zero that a driver cannot see. Tack's simplifier can, so run this after it."""
    # A grid has at least one group, and fewer than 2**31.
    last_group = builder.binary("sub", builder.cast(builder.emit("group_count", axis=2), u32), 1)
    return builder.cast(builder.binary("shr_unchecked", last_group, 31), dtype)


def pin_floats(stage: Function) -> Function:
    """Return a legal grid stage that computes the same, and in which no float op can see through its operands."""
    return _Pinner().run(stage)


class _Pinner(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._top = self.builder.placeholder()
        self._zeros: dict[DType, Op] = {}

    def run(self, function: Function) -> Function:
        self.inline(function.body.ops)
        return replace(function, body=replace(self.builder.block.freeze(), params=function.params))

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if OPS[op.code].overloads and op.code not in _HARMLESS and args[0].dtype.is_float:
            args = [self._disguised(arg, code) for arg, code in zip(args, _DISGUISES, strict=False)]
        return self.copy(op, args)

    def _disguised(self, value: Op, code: str) -> Op:
        builder, word = self.builder, integer_type(value.dtype.bits, signed=False)
        if word not in self._zeros:
            with builder.into(self._top):
                self._zeros[word] = hidden_zero(builder, word)
        bits = builder.emit(code, builder.emit("bitcast", value, type=word), self._zeros[word])
        return builder.emit("bitcast", bits, type=value.dtype)
