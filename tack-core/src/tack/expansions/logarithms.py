"""The logarithms and the inverse hyperbolic functions.

Each writes its argument as (1 + f) * 2**k, with 1 + f within a factor of sqrt(2) of 1. Then, with s = f / (2 + f),
ln(1 + f) = 2 atanh(s), whose series in s is short.
"""

from __future__ import annotations

from math import e, inf, log, log2, log10, nan

from tack.expansions.coefficients import LN2_PARTS, LOG, LOG10_2_PARTS, LOG_EXTENDED, TWO_THIRDS_PARTS
from tack.expansions.formats import (
    exact_ordered_sum,
    exact_product,
    format_of,
    from_bits,
    pick,
    polynomial,
    to_bits,
)
from tack.expansions.primitives import Float, copysign, fma, sqrt
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS

LN2, LOG2_E, LOG10_E = log(2), log2(e), log10(e)


@func
def _reduce(x: Float) -> tuple[Float, Float]:
    """Return f and k. Where the logarithm is not finite, k is the logarithm, and f is finite."""
    form = format_of(x)
    dtype, denormal = form.dtype, x < form.least_normal
    one, lowest = to_bits(dtype(1.0)), to_bits(dtype(0.5**0.5))
    # This carries into the exponent just when the mantissa is at least sqrt(2).
    bits = to_bits(x * form.all_whole if denormal else x) + (one - lowest)
    # A small integer in the mantissa of `all_whole` converts faster than a 64-bit one does.
    stored = from_bits(bits >> form.fraction_bits | to_bits(dtype(form.all_whole)))
    offset = form.all_whole + form.bias
    exponent = stored - (dtype(offset + form.fraction_bits) if denormal else dtype(offset))
    exponent = dtype(-inf) if x == 0.0 else dtype(nan) if x < 0.0 else exponent if x < inf else x
    return from_bits((bits & form.fraction_mask) + lowest) - 1.0, exponent


@func
def _log_reduced(fraction: Float) -> Float:
    s = fraction / (2.0 + fraction)
    square = s * s
    # As 2 s = f - s f, the leading term can be the exact f, which makes the error of s count for little.
    return (polynomial(square, LOG) * square - fraction) * s + fraction


@expansion("log", FLOATS)
def ln(x: Float) -> Float:
    """Return the natural logarithm."""
    fraction, exponent = _reduce(x)
    return exponent * LN2 + _log_reduced(fraction)


@expansion("log2", FLOATS)
def _log2(x: Float) -> Float:
    fraction, exponent = _reduce(x)
    return _log_reduced(fraction) * LOG2_E + exponent


@expansion("log10", FLOATS)
def _log10(x: Float) -> Float:
    fraction, exponent = _reduce(x)
    # With the constant in two parts, powers of ten give whole numbers.
    high, low = pick(LOG10_2_PARTS, x)
    small = exponent * low
    return exponent * high + (_log_reduced(fraction) * LOG10_E + small)


@func
def _log1p_unsigned_zero(x: Float) -> Float:
    total = 1.0 + x
    fraction, exponent = _reduce(total)
    # The logarithm's slope turns what the sum lost into what the result lacks.
    lacking = (x - (total - 1.0)) / total
    return exponent * LN2 + (_log_reduced(fraction) + (lacking if abs(lacking) < 1.0 else dtype_of(x)(0.0)))


@expansion("log1p", FLOATS)
def log1p(x: Float) -> Float:
    """Return ln(1 + x)."""
    return copysign(_log1p_unsigned_zero(x), x)


@func
def _cubic_and_above(s: Float) -> tuple[Float, Float]:
    """Return 2 atanh(s) - 2 s as a head and a tail."""
    square, square_lost = exact_product(s, s)
    cube, cube_lost = exact_product(square, s)
    high, low = pick(TWO_THIRDS_PARTS, s)
    series, series_lost = exact_ordered_sum(dtype_of(s)(high), polynomial(square, LOG_EXTENDED) * square)
    head, lost = exact_product(cube, series)
    return head, (square_lost * s + cube_lost) * series + ((series_lost + low) * cube + lost)


@func
def extended_ln(x: Float) -> tuple[Float, Float]:
    """Return ln(x) as a head and a small tail, with about ten more bits than a float has.

    An exponential magnifies the error of its argument by that much. If the head is not finite, ignore the tail.
    """
    fraction, exponent = _reduce(x)
    reciprocal = 1.0 / (2.0 + fraction)
    s = fraction * reciprocal
    s_lost = fma(-s, fraction, fraction - 2.0 * s) * reciprocal
    square = s * s
    slope = (2.0 * square + 2.0) * square + 2.0
    higher, higher_tail = _cubic_and_above(s)
    reduced, reduced_lost = exact_ordered_sum(2.0 * s, higher)
    high, low = pick(LN2_PARTS, x)
    head, lost = exact_ordered_sum(exponent * high, reduced)
    return head, exponent * low + (s_lost * slope + higher_tail + reduced_lost + lost)


@func
def _log1p_or_doubled(x: Float, argument: Float) -> Float:
    """Return ln(1 + argument), where 1 + argument tends to 2 x, and may have overflowed if x is large."""
    large = x > 4.0 * format_of(x).all_whole
    result = _log1p_unsigned_zero(x if large else argument)
    return result + LN2 if large else result


@expansion("asinh", FLOATS)
def _asinh(x: Float) -> Float:
    magnitude, square = abs(x), x * x
    return copysign(_log1p_or_doubled(magnitude, magnitude + square / (1.0 + sqrt(1.0 + square))), x)


@expansion("acosh", FLOATS)
def _acosh(x: Float) -> Float:
    excess = x - 1.0
    result = _log1p_or_doubled(x, excess + sqrt(excess * excess + (excess + excess)))
    return dtype_of(x)(nan) if x < 1.0 else result


@expansion("atanh", FLOATS)
def _atanh(x: Float) -> Float:
    magnitude = abs(x)
    return copysign(0.5 * _log1p_unsigned_zero(2.0 * magnitude / (1.0 - magnitude)), x)
