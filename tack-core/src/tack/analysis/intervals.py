"""Intervals of integers, and what each op does to them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tack.ir import DType, Op, i32
from tack.ir.signature import SMALL


class Interval(NamedTuple):
    """The integers from `low` to `high`, both included. It is never empty."""

    low: int
    high: int

    def __or__(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def __and__(self, other: Interval) -> Interval:
        """Intersect. No overlap means that the code never runs, where any interval is true: this one is kept."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else self

    def within(self, other: Interval) -> bool:
        """Tell whether another interval covers this one."""
        return other.low <= self.low and self.high <= other.high

    def fits(self, dtype: DType) -> bool:
        """Tell whether a type holds every value."""
        return self.within(full_range(dtype))

    def without(self, other: Interval) -> Interval:
        """Leave out an end, if the other interval is that one value."""
        if other.low != other.high:
            return self
        return self & Interval(self.low + (self.low == other.low), self.high - (self.high == other.low))

    @property
    def magnitude(self) -> int:
        """The greatest absolute value."""
        return max(-self.low, self.high)


@functools.cache
def full_range(dtype: DType) -> Interval:
    """Return all the values of an integer type or of bool."""
    return Interval(dtype.min, dtype.max)


def exact_result(op: Op, operands: Sequence[Interval]) -> Interval | None:
    """Bound what an op on integers would give if nothing wrapped, or return None for no bound."""
    if op.code == "const":
        return Interval(int(op.constant), int(op.constant))
    if op.code == "table":
        return _hull(map(int, op.attrs["values"]))
    if op.code in ("popcount", "clz", "ctz"):
        return Interval(0, op.dtype.bits)
    if op.code == "cast":
        return _nonzero(operands[0]) if op.dtype.is_bool else operands[0]
    if op.code == "not":
        top = -1 if op.dtype.is_signed else op.dtype.max
        return Interval(top - operands[0].high, top - operands[0].low)
    if op.code.startswith(("shl", "shr")):
        in_range = operands[1].within(Interval(0, op.dtype.bits - 1))
        return _corners(operator.lshift if op.code[2] == "l" else operator.rshift, *operands) if in_range else None
    rule = _RULES.get(op.code)
    return rule(*operands) if rule else None


def _hull(values: Iterable[int]) -> Interval:
    ordered = sorted(values)
    return Interval(ordered[0], ordered[-1])


def _corners(function: Callable[[int, int], int], first: Interval, second: Interval) -> Interval:
    return _hull(function(left, right) for left in first for right in second)


def _nonzero(value: Interval) -> Interval:
    return Interval(int(not value.low <= 0 <= value.high), int(value != (0, 0)))


def _unequal(first: Interval, second: Interval) -> Interval:
    return _nonzero(Interval(first.low - second.high, first.high - second.low))


def _floor_quotient(dividend: Interval, divisor: Interval) -> Interval:
    if divisor.low > 0:
        return _corners(operator.floordiv, dividend, divisor)
    return dividend | Interval(0, 0) if divisor.low == 0 else Interval(-dividend.magnitude, dividend.magnitude)


def _quotient(dividend: Interval, divisor: Interval) -> Interval:
    floored = _floor_quotient(dividend, divisor)
    return floored if dividend.low >= 0 and divisor.low >= 0 else Interval(floored.low, floored.high + 1)


def _modulo(dividend: Interval, divisor: Interval) -> Interval:
    high = max(divisor.high - 1, 0)
    return Interval(min(divisor.low + 1, 0), min(high, dividend.high) if dividend.low >= 0 else high)


def _remainder(dividend: Interval, divisor: Interval) -> Interval:
    limit = max(divisor.magnitude - 1, 0)
    return Interval(max(min(dividend.low, 0), -limit), min(max(dividend.high, 0), limit))


def _bits_of(first: Interval, second: Interval) -> Interval:
    """Bound any bitwise combination."""
    low, high = first | second
    limit = 1 << max(high, -low - 1, 0).bit_length()
    return Interval(-limit if low < 0 else 0, limit - 1)


def _and(first: Interval, second: Interval) -> Interval:
    masks = [operand.high for operand in (first, second) if operand.low >= 0]
    return Interval(0, min(masks)) if masks else _bits_of(first, second)


def _absolute(value: Interval) -> Interval:
    return Interval(max(value.low, -value.high, 0), value.magnitude)


_RULES: dict[str, Callable[..., Interval]] = {
    "add": lambda a, b: Interval(a.low + b.low, a.high + b.high),
    "sub": lambda a, b: Interval(a.low - b.high, a.high - b.low),
    "sub_sat": lambda a, b: Interval(a.low - b.high, a.high - b.low),
    "mul": functools.partial(_corners, operator.mul),
    "neg": lambda a: Interval(-a.high, -a.low),
    "min": lambda a, b: Interval(min(a.low, b.low), min(a.high, b.high)),
    "max": lambda a, b: Interval(max(a.low, b.low), max(a.high, b.high)),
    "lt": lambda a, b: Interval(int(a.high < b.low), int(a.low < b.high)),
    "le": lambda a, b: Interval(int(a.high <= b.low), int(a.low <= b.high)),
    "eq": lambda a, b: Interval(1 - _unequal(a, b).high, 1 - _unequal(a, b).low),
    "ne": _unequal,
    "abs": _absolute,
    "floordiv": _floor_quotient,
    "quot": _quotient,
    "mod": _modulo,
    "rem": _remainder,
    "and": _and,
    "or": _bits_of,
    "xor": _bits_of,
    "thread_id": lambda: Interval(0, SMALL),
    "group_id": lambda: Interval(0, i32.max - 1),
    "group_count": lambda: Interval(1, i32.max),
}
