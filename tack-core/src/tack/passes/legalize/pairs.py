"""64-bit integers on a target that has none. Each is a pair of words, so every result is the same as elsewhere.

An upper half that nothing needs is dead code, so what the narrowing pass has proved costs nothing here.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.expansions import wide
from tack.ir import Function, Op, Rewriter, Target, UnsupportedError, f64, i32, i64, is_access, u32, u64
from tack.passes.legalize import words
from tack.passes.legalize.inlining import call
from tack.passes.legalize.ops import legalize
from tack.passes.legalize.steps import missing_type
from tack.passes.legalize.words import Pair
from tack.passes.optimize import tidy

_WIDE = (i64, u64)
_ON_EACH_HALF = frozenset(("and", "or", "xor", "not", "select", "var", "get", "set", "shuffle_xor"))
_ARITHMETIC = {"add": words.add, "sub": words.subtract, "mul": words.multiply}


def split_into_pairs(stage: Function, target: Target) -> Function:
    """Remove i64 and u64 from a stage that has none in memory or among its parameters."""
    if not any(map(_is_wide, stage.walk())):
        return stage
    stage = _LongOps().run(tidy(legalize(stage, target, _WIDE)))
    return _Splitter(target).run(tidy(legalize(stage, target, _WIDE)))


def _is_wide(value: Op) -> bool:
    return value.type is not None and value.dtype in _WIDE


class _LongOps(Rewriter):
    """Writes divisions, conversions of floats and counted loops with the other 64-bit ops."""

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code == "quot" and _is_wide(op):
            return call(self.builder, wide.wide_quotient, args, op.dtype)
        if op.code == "cast" and op.dtype.is_float and _is_wide(args[0]):
            return call(self.builder, wide.float_from_wide, args, op.dtype, converts=True)
        if op.code == "to_int_unchecked" and _is_wide(op):
            return call(self.builder, wide.wide_from_float, args, op.dtype, converts=True)
        if op.code == "for" and _is_wide(args[0]):
            self._count(op, args[0])
            return None
        return self.copy(op, args)

    def _count(self, op: Op, count: Op) -> None:
        builder, body = self.builder, op.regions[0]
        following = builder.emit("var", builder.const(0, count.dtype), name=body.params[0].attrs["name"])
        with builder.loop():
            index = self.values[body.params[0]] = builder.emit("get", following)
            with builder.when(builder.emit("le", count, index)):
                builder.emit("break")
            builder.emit("set", following, builder.binary("add", index, 1))
            self.inline(body.ops)


class _Splitter(Rewriter):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target = target
        self._pairs: dict[Op, Pair] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if not any(map(_is_wide, (op, *op.args))):
            return self.copy(op, args)
        if is_access(op):
            # The size check has made sure that an offset fits.
            offsets = [self.builder.cast(self._pairs[arg].low, i32) if arg in self._pairs else None for arg in op.args]
            return self.copy(op, [offset or arg for offset, arg in zip(offsets, args, strict=True)])
        result = self._split(op, args)
        if isinstance(result, Op):
            return result
        self._pairs[op] = result
        return None

    def _split(self, op: Op, args: Sequence[Op]) -> Op | Pair:
        builder, pairs = self.builder, [self._pairs[arg] for arg in op.args if arg in self._pairs]
        if op.code == "const":
            return Pair(builder.const(op.constant, u32), builder.const(op.constant >> 32, u32))
        if op.code in _ON_EACH_HALF:
            halves = [self._pairs.get(old, (new, new)) for old, new in zip(op.args, args, strict=True)]
            return Pair(*(builder.emit(op.code, *half, **op.attrs) for half in zip(*halves, strict=True)))
        if op.code in _ARITHMETIC:
            return _ARITHMETIC[op.code](builder, *pairs)
        if op.code == "neg":
            return words.subtract(builder, words.extended(builder, builder.const(0, u32)), *pairs)
        if op.code in ("eq", "ne", "lt", "le"):
            return words.compare(builder, op.code, pairs[0], pairs[1], op.args[0].dtype.is_signed)
        if op.code == "shl_unchecked":
            return words.shift_left(builder, pairs[0], pairs[1].low)
        if op.code == "shr_unchecked":
            return words.shift_right(builder, pairs[0], pairs[1].low, op.dtype.is_signed)
        if op.code == "table":
            return self._table(op, self._table_index(*pairs) if pairs else args[0])
        if op.code in ("cast", "bitcast") and not (op.dtype.is_float or op.args[0].dtype.is_float):
            return self._converted(op, *pairs) if pairs else words.extended(builder, args[0])
        if op.code == "bitcast" and f64 not in self._target.dtypes and not self._target.narrow:
            raise missing_type(self._target, f64, op.loc)
        needing = "this use of f64" if op.code == "bitcast" else f"'{op.code}'"
        message = f"{self._target} has no i64, which {needing} needs"
        raise UnsupportedError(message, op.loc, "use another device", "i64")

    def _converted(self, op: Op, pair: Pair) -> Op | Pair:
        if _is_wide(op):
            return pair
        return self.builder.cast(self.builder.emit("or", *pair) if op.dtype.is_bool else pair.low, op.dtype)

    def _table_index(self, index: Pair) -> Op:
        builder = self.builder
        return builder.emit("select", builder.binary("eq", index.high, 0), index.low, builder.const(u32.max, u32))

    def _table(self, op: Op, index: Op) -> Op | Pair:
        if not _is_wide(op):
            return self.builder.emit("table", index, type=op.type, **op.attrs)
        halves = (tuple(value >> shift & u32.max for value in op.attrs["values"]) for shift in (0, 32))
        return Pair(*(self.builder.emit("table", index, type=u32, values=values) for values in halves))
