"""Computing 64-bit integers in 32 bits, where their values fit or only their low half is used.

A Python int is an i64, which halves a CPU's vector lanes and costs a GPU several instructions an op.
"""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.intervals import Interval, exact_result
from tack.analysis.ranges import Ranges, analyze_ranges
from tack.ir import Block, CellType, DType, Function, Op, Rewriter, i32, is_pure, parameter, u32

#: The low half of their result depends on the low halves of their operands alone.
_ON_LOW_BITS = frozenset(("add", "sub", "mul", "neg", "and", "or", "xor", "not", "select", "table"))
#: They give the same in any type that holds their operands and their result.
_ON_VALUES = frozenset(("eq", "ne", "lt", "le", "min", "max", "abs", "floordiv", "mod", "quot", "rem"))
_SHIFTS = frozenset(("shl", "shr", "shl_unchecked", "shr_unchecked"))
_MAY_WRAP = frozenset(("add", "sub", "mul", "neg", "cast"))


def narrow(function: Function) -> Function:
    """Narrow integer arithmetic, mark what cannot wrap as `exact`, and drop the cases that ranges rule out."""
    return _Narrower(function).run(function)


def _is_wide(value: Op) -> bool:
    return isinstance(value.type, DType | CellType) and value.dtype.is_integer and value.dtype.bits == 64


def _narrow_type(*intervals: Interval) -> DType | None:
    return next((dtype for dtype in (i32, u32) if all(interval.fits(dtype) for interval in intervals)), None)


def _uses_low_bits(op: Op, ranges: Ranges) -> bool:
    return op.code in _ON_LOW_BITS or (op.code.startswith("shl") and ranges.operands[op][1].within(Interval(0, 31)))


def _reduces_low_bits(op: Op) -> bool:
    return op.attrs["operator"] in _ON_LOW_BITS


def wholly_used(function: Function, ranges: Ranges) -> set[Op]:
    """Return the wide values and cells whose upper half matters to something."""
    pending: list[Op] = []
    #: What each wide value or cell needs whole, if it is needed whole itself.
    sources: dict[Op, list[Op]] = {}
    for op in function.walk():
        if op.code == "set" or (op.code == "reduce" and _reduces_low_bits(op)):
            sources.setdefault(op.args[0], []).append(op.args[1])
        elif _is_wide(op) and (op.code in ("var", "get") or _uses_low_bits(op, ranges)) and op.code != "table":
            sources.setdefault(op, []).extend(() if _narrow_type(ranges.values[op]) else op.args)
        elif not (op.code == "cast" and op.dtype.is_integer and op.dtype.bits <= 32):
            pending += op.args
    whole: set[Op] = set()
    while pending:
        value = pending.pop()
        if value not in whole and _is_wide(value) and not _narrow_type(ranges.values[value]):
            whole.add(value)
            pending += sources.get(value, ())
    return whole


class _Narrower(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self._ranges = analyze_ranges(function)
        self._whole = wholly_used(function, self._ranges)
        self._extremes = {op.args[0] for op in function.walk() if op.code == "reduce" and not _reduces_low_bits(op)}
        #: The count of the loop that each index belongs to.
        self._counts: dict[Op, Op] = {}

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code in ("for", "parallel", "threads"):
            self._loop(op, args)
            return None
        if op.code in ("var", "get", "set", "reduce"):
            return self._cell(op, args)
        if op.code == "const" or op not in self._ranges.operands or not (is_pure(op) and op.args):
            return self.copy(op, args)
        if op.dtype.is_float and op.code == "cast":
            source = _narrow_type(*self._ranges.operands[op]) if _is_wide(args[0]) else None
            return self.builder.cast(self._operand(op, 0, source or args[0].dtype), op.dtype)
        if op not in self._ranges.values:
            return self.copy(op, args)
        low, high = self._ranges.values[op]
        return self.builder.const(low, op.dtype) if low == high else self._decided(op, args) or self._integer(op)

    def _convert(self, value: Op, dtype: DType, interval: Interval) -> Op:
        if value.type is dtype:
            return value
        exact = {"exact": True} if interval.fits(dtype) and interval.fits(value.dtype) else {}
        return self.builder.emit("cast", value, type=dtype, **exact)

    def _operand(self, op: Op, position: int, dtype: DType) -> Op:
        value = self.values.get(op.args[position], op.args[position])
        return self._convert(value, dtype, self._ranges.operands[op][position])

    def _storage(self, value: Op) -> DType:
        """Return the type that is enough for a wide value or cell."""
        return _narrow_type(self._ranges.values[value]) or (value.dtype if value in self._whole else i32)

    def _loop(self, op: Op, args: Sequence[Op]) -> None:
        builder, body = self.builder, op.regions[0]
        types = [
            i32 if count.fits(i32) else arg.dtype for count, arg in zip(self._ranges.operands[op], args, strict=True)
        ]
        counts = [self._operand(op, *pair) for pair in enumerate(types)]
        location = builder.location
        pairs = zip(body.params, types, strict=True)
        block = Block(tuple(parameter(index.attrs["name"], dtype, index.loc) for index, dtype in pairs))
        self._counts.update(zip(body.params, op.args, strict=True))
        with builder.into(block):
            for old, new in zip(body.params, block.params, strict=True):
                self.values[old] = self._convert(new, old.dtype, self._ranges.values[old])
            self.inline(body.ops)
        builder.location = location
        builder.nest(op.code, counts, [block], op.attrs)

    def _cell(self, op: Op, args: Sequence[Op]) -> Op | None:
        cell = op if op.code == "var" else op.args[0]
        if not _is_wide(cell) or cell in self._extremes:
            return self.copy(op, args)
        if op.code == "get":
            return self._convert(self.builder.emit("get", args[0]), op.dtype, self._ranges.values[op])
        value = self._operand(op, len(args) - 1, self._storage(cell))
        return self.builder.emit(op.code, *args[:-1], value, **op.attrs)

    def _decided(self, op: Op, args: Sequence[Op]) -> Op | None:
        """Return what an op comes down to, if its operands' ranges leave it next to nothing to do."""
        first, last = self._ranges.operands[op][0], self._ranges.operands[op][-1]
        if op.code in ("min", "max") and (first.high <= last.low or last.high <= first.low):
            return args[(first.high <= last.low) == (op.code == "max")]
        if (op.code == "abs" or (op.code in ("mod", "rem") and first.high < last.low)) and first.low >= 0:
            return args[0]
        return self._wrapped_neighbour(op) if op.code == "mod" else None

    def _wrapped_neighbour(self, op: Op) -> Op | None:
        """Compute `(i + d) % n` with no division, where `i` is in `range(n)` and `d` is -1, 0 or 1."""
        total, length = op.args
        if self._is_in_range(total, length):
            return self.values[total]
        orders = {"add": [total.args, total.args[::-1]], "sub": [total.args]}.get(total.code, [])
        if not any(self._is_in_range(at, length) and self._ranges.values[by].magnitude <= 1 for at, by in orders):
            return None
        builder, dtype = self.builder, i32 if all(part.fits(i32) for part in self._ranges.operands[op]) else op.dtype
        position, count = self._operand(op, 0, dtype), self._operand(op, 1, dtype)
        result = builder.emit("select", builder.emit("lt", position, count), position, builder.const(0, dtype))
        if self._ranges.operands[op][0].low < 0:
            result = builder.emit("select", builder.binary("lt", position, 0), builder.binary("sub", count, 1), result)
        return self._convert(result, op.dtype, self._ranges.values[op])

    def _is_in_range(self, value: Op, length: Op) -> bool:
        """Tell whether a value is the index of a loop over `range(length)`, or over a part from some `start` >= 0."""
        for index, start in (value.args, value.args[::-1]) if value.code == "add" else ():
            count, starts = self._counts.get(index), self._ranges.values[start]
            if count and starts.low >= 0 and self._ranges.values[length].low - starts.high >= length.dtype.min:
                limits = count.args if count.code == "min" else (count,)
                if any(limit.code == "sub" and limit.args == (length, start) for limit in limits):
                    return True
        return self._counts.get(value) is length

    def _integer(self, op: Op) -> Op:
        operands, result = self._ranges.operands[op], self._ranges.values[op]
        code, dtype = _unguarded(op, operands), self._working_type(op)
        args = [
            self._operand(op, position, dtype if dtype and _is_wide(arg) and op.code != "table" else arg.dtype)
            for position, arg in enumerate(op.args)
        ]
        result_type = dtype if dtype and _is_wide(op) else op.dtype
        attrs = {} if dtype else dict(op.attrs)
        if code == "table":
            attrs["values"] = tuple(result_type(value).item() for value in op.attrs["values"])
        if code in _MAY_WRAP and result_type.is_integer:
            unwrapped = exact_result(op, operands)
            if unwrapped and unwrapped.fits(result_type) and all(map(Interval.fits, operands, (a.dtype for a in args))):
                attrs["exact"] = True
        return self._convert(self.builder.emit(code, *args, type=result_type, **attrs), op.dtype, result)

    def _working_type(self, op: Op) -> DType | None:
        """Return the 32-bit type in which an op on wide integers can be computed, if any."""
        operands, result = self._ranges.operands[op], self._ranges.values[op]
        if _is_wide(op) and _uses_low_bits(op, self._ranges):
            return None if self._storage(op).bits == 64 else self._storage(op)
        if op.code == "sub_sat":
            return _narrow_type(*operands, result) if _is_wide(op) and _unguarded(op, operands) == "sub" else None
        if op.code in _SHIFTS and not operands[1].within(Interval(0, 31)):
            return None
        return _narrow_type(*operands, result) if op.code in _ON_VALUES | _SHIFTS and _is_wide(op.args[0]) else None


def _unguarded(op: Op, operands: Sequence[Interval]) -> str:
    """Return the cheaper op that does the same, if the operands never meet the edge cases."""
    if op.code in ("floordiv", "mod") and operands[0].low >= 0 and operands[1].low > 0:
        return "quot" if op.code == "floordiv" else "rem"
    if op.code in ("shl", "shr") and operands[1].within(Interval(0, op.dtype.bits - 1)):
        return f"{op.code}_unchecked"
    unsaturated = exact_result(op, operands) if op.code == "sub_sat" else None
    return "sub" if unsaturated and unsaturated.fits(op.dtype) else op.code
