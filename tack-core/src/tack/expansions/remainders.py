"""The exact remainders of floats, and Python's `//` and `%` on top of them."""

from __future__ import annotations

from math import inf, nan

from tack.expansions.formats import flip_sign, format_of, from_bits, split_exponent, to_bits
from tack.expansions.primitives import Boolean, Float, copysign, floor, fma, fmod
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS


@func
def _short_remainder(dividend: Float, divisor: Float) -> Float:
    """Return the remainder of two positive floats whose quotient is small enough to have a bit for its units."""
    # The rounded quotient is right or one too great, and either way the difference is exact.
    rest = fma(-floor(dividend / divisor), divisor, dividend)
    return rest + divisor if rest < 0.0 else rest


@func
def _shorten(dividend: Float, divisor: Float) -> Float:
    """Take multiples of the divisor from the dividend, nearly a mantissa at a time, until `_short_remainder` works."""
    form = format_of(dividend)
    mantissa, _ = split_exponent(divisor)
    while dividend > divisor * form.all_whole:
        leading_bit = from_bits(to_bits(dividend) & form.exponent_mask)
        dividend = _short_remainder(dividend, leading_bit * mantissa * (2.0 / form.all_whole))
    return dividend


@expansion("fmod", FLOATS)
def _fmod(a: Float, b: Float) -> Float:
    dividend, divisor = abs(a), abs(b)
    # It is zero for a denormal divisor that the device flushes, which a corrected division would not take for zero.
    reach = divisor * format_of(a).all_whole
    if 0.0 < reach < dividend < inf:
        dividend = _shorten(dividend, divisor)
    rest = _short_remainder(dividend, divisor) if reach > 0.0 else dtype_of(a)(nan)
    return copysign(dividend if dividend < divisor else rest, a)


@expansion("remainder", FLOATS)
def _remainder(a: Float, b: Float) -> Float:
    divisor = abs(b)
    # Modulo twice the divisor the quotient is 0, 1 or 2, and a tie goes to the even one.
    rest = fmod(abs(a), 2.0 * divisor)
    once = rest - divisor
    nearest = once - divisor if 2.0 * once >= divisor else once
    return flip_sign(nearest if 2.0 * rest > divisor else rest, to_bits(a))


@func
def _signs_differ(rest: Float, divisor: Float) -> Boolean:
    return rest != 0.0 and (rest < 0.0) != (divisor < 0.0)


@expansion("mod", FLOATS)
def _mod(a: Float, b: Float) -> Float:
    rest = fmod(a, b)
    wraps = _signs_differ(rest, b)
    return copysign(rest + b if wraps else rest, b)


@expansion("floordiv", FLOATS)
def _floordiv(a: Float, b: Float) -> Float:
    rest = fmod(a, b)
    quotient = (a - rest) / b - dtype_of(a)(_signs_differ(rest, b))
    # That is a whole number but for rounding, which may have gone either way.
    below = floor(quotient)
    whole = below + 1.0 if quotient - below > 0.5 else below
    ratio = a / b
    return ratio if b == 0.0 else copysign(whole, ratio)
