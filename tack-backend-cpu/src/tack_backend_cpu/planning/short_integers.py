"""Computing in 16 bits what starts from bytes and stays small, as filters of images do. It doubles the lanes."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.intervals import Interval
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


def _holding(intervals: Sequence[Interval]) -> DType | None:
    return next((dtype for dtype in (u16, i16) if all(interval.fits(dtype) for interval in intervals)), None)


class _Shortener(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self._ranges = analyze_ranges(function)
        #: For an old wide value, a new short one that equals it.
        self._short: dict[Op, Op] = {}
        self._cells = self._short_cells(function)

    def _short_cells(self, function: Function) -> dict[Op, DType]:
        """Return a short type for each wide cell that fits one, and that a short load flows into."""
        reached: set[Op] = set()
        for op in function.walk():
            if (op.code == "load" and _is_short(op)) or (not op.regions and not reached.isdisjoint(op.args)):
                reached.add(op.args[0] if op.code == "set" else op)
        reached -= {op.args[0] for op in function.walk() if op.code == "reduce"}
        cells = [op for op in reached if op.code == "var" and op in self._ranges.values and op.dtype.bits > 16]
        return {cell: dtype for cell in cells if (dtype := _holding([self._ranges.values[cell]]))}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if dtype := self._cells.get(op.args[0] if op.code in ("get", "set") else op):
            return self._on_short_cell(op, args, dtype)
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

    def _on_short_cell(self, op: Op, args: Sequence[Op], dtype: DType) -> Op:
        if op.code != "get":
            return self.builder.emit(op.code, *args[:-1], self._operand(op.args[-1], args[-1], dtype), **op.attrs)
        self._short[op] = self.builder.emit("get", *args)
        return self.builder.cast(self._short[op], op.dtype)

    def _short_type(self, op: Op) -> DType | None:
        if self._short.keys().isdisjoint(op.args) or op not in self._ranges.operands or op not in self._ranges.values:
            return None
        if op.code not in (*_ON_VALUES, "select") and op.args[-1].constant not in _BY_CONSTANTS.get(op.code, ()):
            return None
        return _holding([*self._ranges.operands[op], self._ranges.values[op]])

    def _operand(self, old: Op, new: Op, dtype: DType) -> Op:
        if old.dtype.is_bool:
            return new
        if old.code == "const":
            return self.builder.const(old.constant, dtype)
        return self.builder.cast(self._short.get(old, new), dtype)
