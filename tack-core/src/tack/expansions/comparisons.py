"""Comparisons on bits, for drivers whose own go wrong on NaN, or on the sign of a 64-bit integer."""

from __future__ import annotations

from tack.expansions.formats import format_of, magnitude_bits
from tack.expansions.primitives import Boolean, Float, Integer, bitcast
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.ir import FLOATS, i64, u64


@func
def _rank(x: Float) -> Integer:
    """Return an integer that orders as `x` does. Both zeros give 0."""
    magnitude = magnitude_bits(x)
    return -magnitude if bitcast(x, format_of(x).signed) < 0 else magnitude


@func
def _ordered(a: Float, b: Float) -> Boolean:
    infinity = format_of(a).exponent_mask
    return (magnitude_bits(a) <= infinity) & (magnitude_bits(b) <= infinity)


@expansion("eq", FLOATS)
def _eq(a: Float, b: Float) -> Boolean:
    return _ordered(a, b) & (_rank(a) == _rank(b))


@expansion("ne", FLOATS)
def _ne(a: Float, b: Float) -> Boolean:
    return not _eq(a, b)


@expansion("lt", FLOATS)
def _lt(a: Float, b: Float) -> Boolean:
    return _ordered(a, b) & (_rank(a) < _rank(b))


@expansion("le", FLOATS)
def _le(a: Float, b: Float) -> Boolean:
    return _ordered(a, b) & (_rank(a) <= _rank(b))


@func
def _biased(a: Integer) -> Integer:
    """Return a u64 that orders as an i64 does."""
    return bitcast(a, u64) ^ u64(1 << 63)


@expansion("lt", [i64])
def _signed_lt(a: Integer, b: Integer) -> Boolean:
    return _biased(a) < _biased(b)


@expansion("le", [i64])
def _signed_le(a: Integer, b: Integer) -> Boolean:
    return _biased(a) <= _biased(b)
