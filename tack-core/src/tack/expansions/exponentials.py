"""The exponential and the hyperbolic functions.

Each writes its argument as k * ln(2) + r with a whole k, takes e**r from a polynomial, and scales that by 2**k.
"""

from __future__ import annotations

from math import e, log, log2

from tack.expansions.coefficients import EXP, EXP2, LN2_PARTS, SINH
from tack.expansions.formats import (
    at_least,
    at_most,
    exact_ordered_sum,
    exact_sum,
    format_of,
    from_bits,
    pick,
    polynomial,
    to_bits,
)
from tack.expansions.primitives import Float, Integer, copysign
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.ir import FLOATS

LN2, LOG2_E = log(2), log2(e)
#: Beyond this e**-x is lost in rounding beside 1, in either type.
_NEGLIGIBLE = 40.0


@func
def _clamp(x: Float, limit: float) -> Float:
    return at_least(at_most(x, limit), -limit)


@func
def _round_exponent(x: Float, factor: float) -> tuple[Float, Integer]:
    """Round x * factor to a whole k. Return k, and an integer whose low bits are k plus twice the format's bias."""
    form = format_of(x)
    # The sum has no room for a fraction, so the addition rounds, and leaves the integer in the mantissa.
    offset = 1.5 * form.all_whole + 2 * form.bias
    shifted = x * factor + offset
    return shifted - offset, to_bits(shifted)


@func
def _power_in_halves(biased: Integer, like: Float) -> tuple[Float, Float]:
    """Return 2**k as two normal factors, so that a product with them overflows or fades as it should."""
    form = format_of(like)
    half = biased >> 1 << form.fraction_bits
    return from_bits(half), from_bits((biased << form.fraction_bits) - half)


@func
def _scale(excess: Float, biased: Integer) -> Float:
    """Return (1 + excess) * 2**k."""
    first, second = _power_in_halves(biased, excess)
    return (excess * first + first) * second


@func
def _reduce(x: Float) -> tuple[Float, Integer]:
    """Return e**r - 1, and k as `_round_exponent` gives it."""
    whole, biased = _round_exponent(x, LOG2_E)
    high, low = pick(LN2_PARTS, x)
    r = x + whole * -high + whole * -low
    return polynomial(r, EXP) * (r * r) + r, biased


@func
def _expm1_parts(x: Float, extra: int) -> tuple[Float, Float]:
    """Return e**r - 1, and 2**(k + extra), which must be a normal float."""
    form = format_of(x)
    excess, biased = _reduce(x)
    return excess, from_bits((biased - (form.bias - extra)) << form.fraction_bits)


@expansion("exp", FLOATS)
def exp(x: Float) -> Float:
    """Return e**x."""
    # The bias is well past both overflow and underflow, and yet within the reach of `_scale`.
    excess, biased = _reduce(_clamp(x, format_of(x).bias))
    return _scale(excess, biased)


@func
def exp_of_sum(head: Float, tail: Float, factor: Float) -> Float:
    """Return factor * e**(head + tail), for a small tail. With a factor of 1, a result that a float holds is exact."""
    form = format_of(head)
    clamped = _clamp(head, form.bias)
    tail = tail if clamped == head else form.dtype(0.0)
    whole, biased = _round_exponent(clamped, LOG2_E)
    high, low = pick(LN2_PARTS, head)
    r, r_lost = exact_sum(clamped + whole * -high, tail + whole * -low)
    linear, linear_lost = exact_ordered_sum(form.dtype(1.0), r)
    rest = polynomial(r, EXP) * (r * r) + (r_lost * linear + linear_lost)
    first, second = _power_in_halves(biased, head)
    return (linear + rest) * factor * first * second


@expansion("exp2", FLOATS)
def _exp2(x: Float) -> Float:
    clamped = _clamp(x, 1.5 * format_of(x).bias)
    whole, biased = _round_exponent(clamped, 1.0)
    fraction = clamped - whole
    return _scale(polynomial(fraction, EXP2) * fraction, biased)


@expansion("expm1", FLOATS)
def _expm1(x: Float) -> Float:
    form = format_of(x)
    # The greatest results need a 2**k that overflows, so compute half of the result.
    excess, half_power = _expm1_parts(at_least(at_most(x, (form.bias + 1.25) * LN2), -_NEGLIGIBLE), -1)
    result = 2.0 * (excess * half_power + (half_power - 0.5))
    return x if abs(x) < 0.25 / form.all_whole else result


@func
def _half_exp(magnitude: Float) -> Float:
    """Return half of e**x, which is finite for a little longer than e**x is."""
    excess, biased = _reduce(at_most(magnitude, format_of(magnitude).bias))
    return _scale(excess, biased - 1)


@expansion("cosh", FLOATS)
def _cosh(x: Float) -> Float:
    half = _half_exp(abs(x))
    return half + 0.25 / half


@expansion("sinh", FLOATS)
def _sinh(x: Float) -> Float:
    magnitude, square = abs(x), x * x
    near_zero = polynomial(square, SINH) * (square * magnitude) + magnitude
    half = _half_exp(magnitude)
    elsewhere = half - 0.25 / half
    return copysign(near_zero if magnitude < 1.0 else elsewhere, x)


@expansion("tanh", FLOATS)
def _tanh(x: Float) -> Float:
    excess, power = _expm1_parts(at_most(2.0 * abs(x), _NEGLIGIBLE), 0)
    growth = excess * power + (power - 1.0)
    return copysign(growth / (growth + 2.0), x)
