"""Computing in 16 bits what starts from bytes and stays small, as filters of images do. It doubles the lanes."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.ranges import analyze_ranges
from tack.ir import DType, Function, Op, Rewriter, i16, u16
from tack.passes.dead_code import remove_dead_code

#: They give the same in any type that holds their operands and their result.
_ON_VALUES = frozenset({"add", "sub", "mul", "neg", "abs", "min", "max", "and", "or", "xor", "eq", "ne", "lt", "le"})
#: So do these, with a last operand that is a constant in this range.
_BY_CONSTANTS = {
    "quot": range(1, 2**15),
    "rem": range(1, 2**15),
    "shl_unchecked": range(16),
    "shr_unchecked": range(16),
}


def shorten(function: Function) -> Function:
    """Return a function with such arithmetic narrowed. If it loads no short integers, that is the same function."""
    if not any(op.code == "load" and _is_short(op) for op in function.walk()):
        return function
    return remove_dead_code(_Shortener(function).run(function))


def _is_short(value: Op) -> bool:
    return value.dtype.is_integer and value.dtype.bits <= 16


class _Shortener(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self._ranges = analyze_ranges(function)
        #: For an old wide value, a new short one that equals it.
        self._short: dict[Op, Op] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "cast" and op.attrs.get("exact") and _is_short(op.args[0]) and op.dtype.bits > 16:
            self._short[op] = args[0]
        elif op.code == "cast" and op.args[0] in self._short:
            if op.attrs.get("exact") and op.dtype.is_integer:
                self._short[op] = self._short[op.args[0]]
            return self.builder.cast(self._short[op.args[0]], op.dtype)
        elif dtype := self._short_type(op):
            operands = [self._operand(old, new, dtype) for old, new in zip(op.args, args, strict=True)]
            result = self.builder.emit(op.code, *operands)
            if not op.dtype.is_bool:
                self._short[op] = result
            return self.builder.cast(result, op.dtype)
        return self.copy(op, args)

    def _short_type(self, op: Op) -> DType | None:
        if self._short.keys().isdisjoint(op.args) or op not in self._ranges.operands or op not in self._ranges.values:
            return None
        if op.code not in (*_ON_VALUES, "select") and op.args[-1].constant not in _BY_CONSTANTS.get(op.code, ()):
            return None
        intervals = (*self._ranges.operands[op], self._ranges.values[op])
        return next((dtype for dtype in (u16, i16) if all(interval.fits(dtype) for interval in intervals)), None)

    def _operand(self, old: Op, new: Op, dtype: DType) -> Op:
        if old.dtype.is_bool:
            return new
        if old.code == "const":
            return self.builder.const(old.constant, dtype)
        return self.builder.cast(self._short.get(old, new), dtype)
