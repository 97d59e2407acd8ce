"""The required ops on 64-bit integers, as ops on their two halves."""

from __future__ import annotations

from typing import NamedTuple

from tack.ir import Builder, Op, i32, u32


class Pair(NamedTuple):
    """A 64-bit integer as two u32 values, or a cell of one as two cells."""

    low: Op
    high: Op


def extended(builder: Builder, value: Op) -> Pair:
    """Convert a bool or a narrower integer."""
    low = builder.cast(value, u32)
    return Pair(low, _sign_of(builder, low) if value.dtype.is_signed else builder.const(0, u32))


def add(builder: Builder, a: Pair, b: Pair) -> Pair:
    """Add, wrapping."""
    low = builder.emit("add", a.low, b.low)
    carry = builder.cast(builder.emit("lt", low, a.low), u32)
    return Pair(low, builder.emit("add", builder.emit("add", a.high, b.high), carry))


def subtract(builder: Builder, a: Pair, b: Pair) -> Pair:
    """Subtract, wrapping."""
    borrow = builder.cast(builder.emit("lt", a.low, b.low), u32)
    return Pair(builder.emit("sub", a.low, b.low), builder.emit("sub", builder.emit("sub", a.high, b.high), borrow))


def multiply(builder: Builder, a: Pair, b: Pair) -> Pair:
    """Multiply, wrapping."""
    emit = builder.emit
    crossed = emit("add", emit("mul", a.low, b.high), emit("mul", a.high, b.low))
    return Pair(emit("mul", a.low, b.low), emit("add", emit("mul_hi", a.low, b.low), crossed))


def compare(builder: Builder, code: str, a: Pair, b: Pair, signed: bool) -> Op:
    """Compute `eq`, `ne`, `lt` or `le`."""
    emit = builder.emit
    by_high = emit(code, *(builder.cast(pair.high, i32 if signed else u32) for pair in (a, b)))
    return emit("select", emit("eq", a.high, b.high), emit(code, a.low, b.low), by_high)


def shift_left(builder: Builder, a: Pair, amount: Op) -> Pair:
    """Shift by less than 64."""
    emit, within = builder.emit, builder.binary("and", amount, 31)
    low = emit("shl_unchecked", a.low, within)
    high = emit("or", emit("shl_unchecked", a.high, within), _spilled(builder, "shr_unchecked", a.low, within))
    return select(builder, builder.binary("lt", amount, 32), Pair(low, high), Pair(builder.const(0, u32), low))


def shift_right(builder: Builder, a: Pair, amount: Op, signed: bool) -> Pair:
    """Shift by less than 64."""
    emit, within, dtype = builder.emit, builder.binary("and", amount, 31), i32 if signed else u32
    high = builder.cast(emit("shr_unchecked", builder.cast(a.high, dtype), builder.cast(within, dtype)), u32)
    low = emit("or", emit("shr_unchecked", a.low, within), _spilled(builder, "shl_unchecked", a.high, within))
    fill = _sign_of(builder, a.high) if signed else builder.const(0, u32)
    return select(builder, builder.binary("lt", amount, 32), Pair(low, high), Pair(high, fill))


def select(builder: Builder, condition: Op, if_true: Pair, if_false: Pair) -> Pair:
    """Choose one of two."""
    return Pair(*(builder.emit("select", condition, *halves) for halves in zip(if_true, if_false, strict=True)))


def _spilled(builder: Builder, code: str, word: Op, amount: Op) -> Op:
    """Shift the other way by 32 - amount, in two steps since that may be the whole width."""
    return builder.emit(code, builder.binary(code, word, 1), builder.binary("xor", amount, 31))


def _sign_of(builder: Builder, word: Op) -> Op:
    return builder.cast(builder.binary("shr_unchecked", builder.cast(word, i32), 31), u32)
