"""Floats taken apart and rounded in integer arithmetic, which no driver's fault or flushing of denormals can touch."""

from __future__ import annotations

import math

from tack.expansions.formats import DOUBLE, SINGLE, Format, format_of, from_bits, magnitude_bits, to_bits
from tack.expansions.primitives import Boolean, Float, Integer, bitcast, clz, isfinite, isinf, isnan, signbit
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import i32, u32, u64


@func
def _unpack(x: Float) -> tuple[Integer, Integer]:
    """Return the significand, with its leading 1, and the biased exponent of a finite float that is not zero."""
    form = format_of(x)
    bits = form.unsigned(magnitude_bits(x))
    stored = i32(bits >> form.fraction_bits)
    significand = bits if stored == 0 else bits & form.fraction_mask | form.fraction_mask + 1
    shift = clz(significand) - (form.dtype.bits - 1 - form.fraction_bits)
    return significand << shift, max(stored, i32(1)) - i32(shift)


@func
def _round(digits: Integer, inexact: Boolean, exponent: Integer, form: Format) -> Integer:
    """Return the bits of a magnitude, from a significand with one more digit, and whether any others follow it."""
    excess = form.unsigned(min(max(1 - exponent, i32(0)), i32(form.fraction_bits + 2)))
    kept = digits >> excess
    inexact |= kept << excess != digits
    rounds_up = (kept & 1 != 0) & (inexact | (kept & 2 != 0))
    # The leading 1 adds to the exponent, and so does a carry out of the significand.
    bits = (form.unsigned(max(exponent - 1, i32(0))) << form.fraction_bits) + (kept >> 1) + form.unsigned(rounds_up)
    return form.unsigned(form.exponent_mask) if exponent > 2 * form.bias else bits


@func
def _finite_quotient(a: Float, b: Float) -> Integer:
    form = format_of(a)
    rest, a_exponent = _unpack(a)
    divisor, b_exponent = _unpack(b)
    below_one = rest < divisor
    rest = rest << 1 if below_one else rest
    digits = form.unsigned(0)
    while digits >> form.fraction_bits + 1 == 0:
        goes = rest >= divisor
        digits = digits << 1 | form.unsigned(goes)
        rest = (rest - divisor if goes else rest) << 1
    return _round(digits, rest != 0, a_exponent - b_exponent + form.bias - i32(below_one), form)


@func
def long_division(a: Float, b: Float) -> Float:
    """Return a / b for any operands, a bit at a time."""
    form = format_of(a)
    vanishes = (magnitude_bits(a) == 0) | isinf(b)
    explodes = (magnitude_bits(b) == 0) | isinf(a)
    undefined = isnan(a) | isnan(b) | (vanishes & explodes)
    bits = form.unsigned(0) if vanishes else form.unsigned(form.exponent_mask)
    if not (vanishes | explodes | undefined):
        bits = _finite_quotient(a, b)
    return form.dtype(math.nan) if undefined else from_bits(bits | (to_bits(a) ^ to_bits(b)) & form.sign_mask)


@func
def _positive_root(x: Float) -> Integer:
    form = format_of(x)
    significand, exponent = _unpack(x)
    doubled = exponent + form.bias
    rest = significand << form.unsigned(1 + (doubled & 1))
    digits, place = form.unsigned(0), form.unsigned(2 << form.fraction_bits)
    while place != 0:
        step = (digits << 1) + place
        goes = rest >= step
        digits = digits | place if goes else digits
        rest = (rest - step if goes else rest) << 1
        place >>= 1
    return _round(digits, rest != 0, doubled >> 1, form)


@func
def long_root(x: Float) -> Float:
    """Return the square root of any float, a bit at a time."""
    is_zero = magnitude_bits(x) == 0
    root = dtype_of(x)(math.nan) if signbit(x) & (not is_zero) else x
    if isfinite(root) & (not is_zero):
        root = from_bits(_positive_root(x))
    return root


@func
def single_from_double(bits: Integer) -> Float:
    """Round the f64 that has these bits to an f32."""
    high, low = u32(bits >> 32), u32(bits)
    exponent = i32(high >> 20 & 0x7FF)
    digits = (high & 0xFFFFF | 0x100000) << 4 | low >> 28
    rounded = _round(digits, low << 4 != 0, exponent - (DOUBLE.bias - SINGLE.bias), SINGLE)
    is_nan = (exponent == 0x7FF) & (high << 12 | low != 0)
    return from_bits((u32(0x7FC00000) if is_nan else rounded) | high & SINGLE.sign_mask)


@func
def double_from_single(x: Float) -> Integer:
    """Return the bits of the f64 that equals an f32."""
    significand, exponent = _unpack(x)
    stored = u32(exponent + (DOUBLE.bias - SINGLE.bias)) if isfinite(x) else u32(0x7FF)
    high = u32(0) if magnitude_bits(x) == 0 else stored << 20 | significand >> 3 & 0xFFFFF
    return u64(high | bitcast(x, u32) & SINGLE.sign_mask) << 32 | u64(significand << 29)
