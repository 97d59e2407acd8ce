"""Shifts, rotations, counts of bits and the upper half of a product. Only 64-bit operands need 64-bit arithmetic."""

from __future__ import annotations

from tack.expansions.primitives import Integer, popcount, shl_unchecked, shr_unchecked
from tack.expansions.registry import expansion
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of
from tack.ir import INTEGERS, i32, u8, u16, u32, u64


@func
def _unsigned(a: Integer) -> Integer:
    bits = dtype_of(a).bits
    return u8(a) if bits == 8 else u16(a) if bits == 16 else u32(a) if bits == 32 else u64(a)


@func
def _shift_left(a: Integer, amount: Integer) -> Integer:
    """Shift by an amount taken modulo the width."""
    return shl_unchecked(a, amount & (dtype_of(a).bits - 1))


@func
def _shift_right(a: Integer, amount: Integer) -> Integer:
    """Shift by an amount taken modulo the width."""
    return shr_unchecked(a, amount & (dtype_of(a).bits - 1))


@expansion("shl", INTEGERS)
def _shl(a: Integer, amount: Integer) -> Integer:
    dtype = dtype_of(a)
    shifted, distance = _shift_left(a, amount), _unsigned(amount)
    return shifted if distance < dtype.bits else dtype(0)


@expansion("shr", INTEGERS)
def _shr(a: Integer, amount: Integer) -> Integer:
    dtype = dtype_of(a)
    distance = _unsigned(amount)
    if dtype.is_signed:
        return shr_unchecked(a, amount if distance < dtype.bits else dtype(dtype.bits - 1))
    shifted = _shift_right(a, amount)
    return shifted if distance < dtype.bits else dtype(0)


@expansion("rotl", INTEGERS)
def _rotl(a: Integer, amount: Integer) -> Integer:
    pattern, distance = _unsigned(a), _unsigned(amount)
    return _shift_left(pattern, distance) | _shift_right(pattern, -distance)


@expansion("rotr", INTEGERS)
def _rotr(a: Integer, amount: Integer) -> Integer:
    return _rotl(a, -amount)


@expansion("popcount", INTEGERS)
def _popcount(a: Integer) -> Integer:
    pattern = _unsigned(a)
    dtype = dtype_of(pattern)
    # All ones divided by 3, 5, 17 and 255 are the masks 0x55.., 0x33.., 0x0F.. and 0x01...
    by_twos = pattern - (pattern >> 1 & dtype.max // 3)
    by_fours = (by_twos & dtype.max // 5) + (by_twos >> 2 & dtype.max // 5)
    by_bytes = (by_fours + (by_fours >> 4)) & dtype.max // 17
    return by_bytes * (dtype.max // 255) >> (dtype.bits - 8)


@expansion("clz", INTEGERS)
def _clz(a: Integer) -> Integer:
    smeared = _unsigned(a)
    for distance in (1, 2, 4, 8, 16, 32):
        if distance < dtype_of(a).bits:
            smeared |= smeared >> dtype_of(smeared)(distance)
    return popcount(~smeared)


@expansion("ctz", INTEGERS)
def _ctz(a: Integer) -> Integer:
    return popcount(~a & (a - 1))


@func
def _unsigned_upper_half(a: Integer, b: Integer) -> Integer:
    """Multiply as on paper, with digits of half the width."""
    dtype = dtype_of(a)
    half, digit = dtype(dtype.bits // 2), dtype((1 << dtype.bits // 2) - 1)
    a_high, a_low, b_high, b_low = a >> half, a & digit, b >> half, b & digit
    first = a_high * b_low + (a_low * b_low >> half)
    second = a_low * b_high + (first & digit)
    return a_high * b_high + (first >> half) + (second >> half)


@expansion("mul_hi", INTEGERS)
def _mul_hi(a: Integer, b: Integer) -> Integer:
    dtype = dtype_of(a)
    if dtype.bits < 32:
        return i32(a) * i32(b) >> dtype.bits
    upper = dtype(_unsigned_upper_half(_unsigned(a), _unsigned(b)))
    if dtype.is_signed:
        # Read as unsigned, a negative factor is too great by 2**bits, which adds the other factor to the upper half.
        upper -= (a >> (dtype.bits - 1) & b) + (b >> (dtype.bits - 1) & a)
    return upper
