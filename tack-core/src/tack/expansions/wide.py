"""The required ops on 64-bit integers that are more than a few steps on their halves."""

from __future__ import annotations

from tack.expansions.primitives import Float, Integer, clz, floor, quot, to_int_unchecked
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import DType, f32, i64, u32, u64


@func
def _magnitude(a: Integer) -> Integer:
    return u64(-a if a < 0 else a)


@func
def _leading_zeros(a: Integer) -> Integer:
    high = u32(a >> 32)
    return clz(high) if high != 0 else clz(u32(a)) + 32


@func
def _unsigned_quotient(a: Integer, b: Integer) -> Integer:
    quotient = u64(0)
    if (a | b) >> 32 == 0:
        quotient = u64(quot(u32(a), u32(b)))
    elif a >= b:
        place = u64(_leading_zeros(b) - _leading_zeros(a))
        divisor, digit = b << place, u64(1) << place
        while digit != 0:
            goes = a >= divisor
            a = a - divisor if goes else a
            quotient = quotient | digit if goes else quotient
            divisor, digit = divisor >> 1, digit >> 1
    return quotient


@expansion("quot", (i64, u64))
def wide_quotient(a: Integer, b: Integer) -> Integer:
    """Return `quot`: in 32 bits if the operands fit, and otherwise a bit at a time."""
    magnitude = dtype_of(a)(_unsigned_quotient(_magnitude(a), _magnitude(b)))
    return -magnitude if (a < 0) != (b < 0) else magnitude


@func
def float_from_wide(a: Integer, result: DType) -> Float:
    """Convert to a float, rounding once."""
    magnitude = _magnitude(a)
    high, low = u32(magnitude >> 32), u32(magnitude)
    if result.bits == 64:
        rounded = result(high) * 2.0**32 + result(low)
    else:
        # The bits that do not fit a word matter only by whether any is set.
        excess = 32 - clz(high)
        kept = magnitude >> u64(excess)
        sticky = u32(kept << u64(excess) != magnitude)
        scale = f32(2.0**32) if excess == 32 else f32(u32(1) << excess)
        rounded = f32(u32(kept) | sticky) * scale
    return -rounded if a < 0 else rounded


@func
def wide_from_float(x: Float, result: DType) -> Integer:
    """Return `to_int_unchecked`."""
    high = floor(abs(x) * 2.0**-32)
    low = abs(x) - high * 2.0**32
    magnitude = result(u64(to_int_unchecked(high, u32)) << 32 | u64(to_int_unchecked(low, u32)))
    return -magnitude if x < 0.0 else magnitude
