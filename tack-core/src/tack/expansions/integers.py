"""Integer arithmetic, with an answer for every operand."""

from __future__ import annotations

from tack.expansions.primitives import Boolean, Integer, quot, rem
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import INTEGERS


@expansion("abs", INTEGERS)
def _abs(a: Integer) -> Integer:
    if dtype_of(a).is_signed:
        return -a if a < 0 else a
    return a


@expansion("min", INTEGERS)
def _min(a: Integer, b: Integer) -> Integer:
    return a if a < b else b


@expansion("max", INTEGERS)
def _max(a: Integer, b: Integer) -> Integer:
    return a if a > b else b


@expansion("rem", INTEGERS)
def _rem(a: Integer, b: Integer) -> Integer:
    """Stand in for a required op, which some drivers get wrong for negative operands."""
    return a - quot(a, b) * b


@func
def _may_trap(divisor: Integer) -> Boolean:
    if dtype_of(divisor).is_signed:
        return divisor == 0 or divisor == -1
    return divisor == 0


@func
def _signs_differ(rest: Integer, divisor: Integer) -> Boolean:
    """Tell whether a truncated quotient is above the floor. For a constant divisor this is one comparison."""
    return rest < 0 if divisor > 0 else rest > 0


@expansion("floordiv", INTEGERS)
def _floordiv(a: Integer, b: Integer) -> Integer:
    dtype = dtype_of(a)
    may_trap = _may_trap(b)
    divisor = dtype(1) if may_trap else b
    quotient = quot(a, divisor)
    if dtype.is_signed:
        quotient -= dtype(_signs_differ(a - quotient * divisor, divisor))
    # Dividing by 0 or by -1 gives what multiplying by it does.
    return a * b if may_trap else quotient


@expansion("mod", INTEGERS)
def _mod(a: Integer, b: Integer) -> Integer:
    dtype = dtype_of(a)
    may_trap = _may_trap(b)
    divisor = dtype(1) if may_trap else b
    rest = rem(a, divisor)
    if dtype.is_signed:
        wraps = _signs_differ(rest, divisor)
        return rest + divisor if wraps else rest
    return rest


@expansion("pow", INTEGERS)
def _pow(base: Integer, exponent: Integer) -> Integer:
    dtype = dtype_of(base)
    power = dtype(1)
    if dtype.is_signed:
        # Only 1 and -1 have a reciprocal that does not truncate to zero, and their powers alternate.
        power = dtype(exponent >= 0 or base == 1 or base == -1)
        exponent = exponent & 1 if exponent < 0 else exponent
    while exponent != 0:
        power = power * base if exponent & 1 != 0 else power
        base *= base
        exponent >>= 1
    return power


@func
def _limit_towards(a: Integer) -> Integer:
    dtype = dtype_of(a)
    return dtype(dtype.min) if a < 0 else dtype(dtype.max)


@expansion("add_sat", INTEGERS)
def _add_sat(a: Integer, b: Integer) -> Integer:
    if dtype_of(a).is_signed:
        total, limit = a + b, _limit_towards(a)
        return limit if (total ^ a) & (total ^ b) < 0 else total
    return a + min(b, ~a)


@expansion("sub_sat", INTEGERS)
def _sub_sat(a: Integer, b: Integer) -> Integer:
    if dtype_of(a).is_signed:
        difference, limit = a - b, _limit_towards(a)
        return limit if (a ^ b) & (difference ^ a) < 0 else difference
    return a - min(a, b)
