"""The exact ops on floats that take a few steps: signs, classes, extremes, rounding and scaling."""

from __future__ import annotations

from tack.expansions.formats import format_of, from_bits, magnitude_bits, to_bits
from tack.expansions.primitives import Boolean, Float, Integer, bitcast, copysign, floor, isnan, to_int_unchecked
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS, DType, i32


@expansion("muladd", FLOATS)
def _muladd(a: Float, b: Float, c: Float) -> Float:
    # Naming the product keeps this from becoming a muladd again.
    product = a * b
    return product + c


@expansion("abs", FLOATS)
def _abs(x: Float) -> Float:
    return from_bits(magnitude_bits(x))


@expansion("copysign", FLOATS)
def _copysign(x: Float, sign: Float) -> Float:
    form = format_of(x)
    return from_bits(to_bits(x) & (form.sign_mask - 1) | to_bits(sign) & form.sign_mask)


@expansion("signbit", FLOATS)
def _signbit(x: Float) -> Boolean:
    return bitcast(x, format_of(x).signed) < 0


@expansion("isnan", FLOATS)
def _isnan(x: Float) -> Boolean:
    return magnitude_bits(x) > format_of(x).exponent_mask


@expansion("isinf", FLOATS)
def _isinf(x: Float) -> Boolean:
    return magnitude_bits(x) == format_of(x).exponent_mask


@expansion("isfinite", FLOATS)
def _isfinite(x: Float) -> Boolean:
    return magnitude_bits(x) < format_of(x).exponent_mask


@expansion("min", FLOATS)
def _min(a: Float, b: Float) -> Float:
    lesser = a if a < b else b
    return a if isnan(b) else lesser


@expansion("max", FLOATS)
def _max(a: Float, b: Float) -> Float:
    greater = a if a > b else b
    return a if isnan(b) else greater


@expansion("minimum", FLOATS)
def _minimum(a: Float, b: Float) -> Float:
    lesser = a if a < b else b
    return a if isnan(a) else lesser


@expansion("maximum", FLOATS)
def _maximum(a: Float, b: Float) -> Float:
    greater = a if a > b else b
    return a if isnan(a) else greater


@expansion("to_int", FLOATS)
def _to_int(x: Float, result: DType) -> Integer:
    dtype = dtype_of(x)
    # Both limits are zero or powers of two, so a float holds them exactly.
    lowest, too_high = dtype(result.min), dtype(result.max + 1.0)
    raised = lowest if x < lowest else x
    whole = to_int_unchecked(raised if raised < too_high else dtype(0.0), result)
    return result(result.max) if x >= too_high else whole


@expansion("ceil", FLOATS)
def _ceil(x: Float) -> Float:
    return -floor(-x)


@expansion("trunc", FLOATS)
def _trunc(x: Float) -> Float:
    return copysign(floor(abs(x)), x)


@expansion("rint", FLOATS)
def _rint(x: Float) -> Float:
    # Adding and subtracting a large number is shorter, but a shader compiler may cancel the two.
    below = floor(abs(x))
    fraction, half = abs(x) - below, below * 0.5
    rounds_up = fraction > 0.5 or (fraction == 0.5 and floor(half) != half)
    return copysign(below + 1.0 if rounds_up else below, x)


@expansion("nextafter", FLOATS)
def _nextafter(x: Float, goal: Float) -> Float:
    bits = to_bits(x)
    neighbour = from_bits(bits + 1 if (x < goal) == (x > 0.0) else bits - 1)
    least = from_bits(to_bits(goal) & format_of(x).sign_mask | 1)
    moved = least if x == 0.0 else neighbour
    return x + goal if isnan(x) or isnan(goal) else goal if x == goal else moved


@func
def _take_power(exponent: Integer, like: Float) -> tuple[Float, Integer]:
    """Return the normal power of two that is nearest to 2**exponent, and the part of the exponent that is left."""
    form = format_of(like)
    taken = min(max(exponent, i32(1 - form.bias)), i32(form.bias))
    return from_bits(form.unsigned(taken + form.bias) << form.fraction_bits), exponent - taken


@expansion("ldexp", FLOATS)
def _ldexp(x: Float, exponent: Integer) -> Float:
    # Three factors span the whole range. The most extreme comes last, so that only it can round a result above zero.
    last, exponent = _take_power(exponent, x)
    middle, exponent = _take_power(exponent, x)
    first, exponent = _take_power(exponent, x)
    return x * first * middle * last
