"""Correctly rounded division and square root, from a device's estimates.

One correction leaves a result that is nearly always the right one, and its residual says whether it is. The rest, which
are special values, extreme exponents and a few operands in a million, go to `soft_floats`. So a poor estimate costs
time, and never a bit.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from tack.expansions.formats import format_of, from_bits, to_bits
from tack.expansions.fused import unfused_product
from tack.expansions.primitives import Boolean, Float, fma, reciprocal_estimate, rsqrt_estimate, sqrt
from tack.expansions.registry import expansion
from tack.expansions.soft_floats import long_division, long_root
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import FLOATS


@expansion("reciprocal_estimate", FLOATS)
def _reciprocal_estimate(x: Float) -> Float:
    return 1.0 / x


@expansion("rsqrt_estimate", FLOATS)
def _rsqrt_estimate(x: Float) -> Float:
    return 1.0 / sqrt(x)


@func
def _fused_residual(goal: Float, a: Float, b: Float) -> Float:
    return fma(-a, b, goal)


@func
def _unfused_residual(goal: Float, a: Float, b: Float) -> Float:
    """Return goal - a * b, rounded once if it is small. It is NaN where a part of the product could underflow."""
    form = format_of(b)
    product, lost = unfused_product(a, b)
    margin = 4.0 * form.all_whole
    is_exact = (abs(b) > form.least_normal * margin) & (abs(goal) > form.least_normal * margin**2)
    return (goal - product) - lost if is_exact else form.dtype(math.nan)


@func
def _half_gap(x: Float) -> Float:
    """Return half the distance from `x` to its nearer neighbour, or 0 if that is denormal."""
    form = format_of(x)
    # The factor is just below a power of two, which matters if `x` is one: the gap below it is the smaller.
    unit = 0.5 / form.all_whole
    return from_bits(to_bits(x * (unit * (1.0 - unit))) & form.exponent_mask)


@func
def _is_within(residual: Float, limit: Float) -> Boolean:
    """Tell whether a residual is below a limit, which must be normal: a residual may have been flushed."""
    return (abs(residual) < limit) & (limit > format_of(limit).least_normal)


@func
def _divide(a: Float, b: Float, residual: Callable[..., Float]) -> Float:
    inverse = reciprocal_estimate(b)
    if dtype_of(a).bits == 64:  # Vulkan promises an f64 no more precision than an f32.
        inverse = inverse * (1.0 - b * inverse) + inverse
    first = a * inverse
    quotient = residual(a, first, b) * inverse + first
    if not _is_within(residual(a, quotient, b), abs(b) * _half_gap(quotient)):
        quotient = long_division(a, b)
    return quotient


@func
def _root(x: Float, residual: Callable[..., Float]) -> Float:
    inverse = rsqrt_estimate(x)
    if dtype_of(x).bits == 64:
        inverse = 0.5 * inverse * (1.0 - x * inverse * inverse) + inverse
    first = x * inverse
    root = residual(x, first, first) * (0.5 * inverse) + first
    if not _is_within(residual(x, root, root), (root + root) * _half_gap(root)):
        root = long_root(x)
    return root


@expansion("div", FLOATS)
def _div(a: Float, b: Float) -> Float:
    return _divide(a, b, _fused_residual)


@expansion("div", FLOATS, fused=False)
def _unfused_div(a: Float, b: Float) -> Float:
    return _divide(a, b, _unfused_residual)


@expansion("sqrt", FLOATS)
def _sqrt(x: Float) -> Float:
    return _root(x, _fused_residual)


@expansion("sqrt", FLOATS, fused=False)
def _unfused_sqrt(x: Float) -> Float:
    return _root(x, _unfused_residual)
