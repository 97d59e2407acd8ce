"""Arithmetic with a zero operand, done without the op, for drivers that fold `inf * 0.0` to 0 or `-0.0 + 0.0` to -0."""

from __future__ import annotations

import math

from tack.expansions.formats import flip_sign, from_bits, magnitude_bits, to_bits
from tack.expansions.primitives import Float, copysign, isfinite, isnan
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of


@func
def plus_zero(x: Float, zero: Float) -> Float:
    """Return x + zero."""
    return from_bits(to_bits(x) & to_bits(zero)) if magnitude_bits(x) == 0 else x


@func
def times_zero(x: Float, zero: Float) -> Float:
    """Return x * zero."""
    return flip_sign(zero, to_bits(x)) if isfinite(x) else dtype_of(x)(math.nan)


@func
def zero_over(x: Float, zero: Float) -> Float:
    """Return zero / x."""
    return dtype_of(x)(math.nan) if isnan(x) | (magnitude_bits(x) == 0) else flip_sign(zero, to_bits(x))


@func
def over_zero(x: Float, zero: Float) -> Float:
    """Return x / zero."""
    signed = zero_over(x, zero)
    return signed if isnan(signed) else copysign(dtype_of(x)(math.inf), signed)
