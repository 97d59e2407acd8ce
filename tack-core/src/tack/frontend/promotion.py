"""Which type numbers take when they meet, and their conversion to it."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from tack.frontend.context import Context
from tack.frontend.values import Kind, Literal, Scalar, Value
from tack.ir import CompileError, DType, Op, as_dtype, boolean, f64, i64, u64

PYTHON_INT = Kind(i64, weak=True)
BOOL = Kind(boolean)


def is_number(value: Value) -> bool:
    """Tell whether a value is a literal, a scalar, or the type of one."""
    return isinstance(value, Literal | Scalar | Kind)


def common_kind(cx: Context, *numbers: Value) -> Kind:
    """Return the type in which numbers are combined or merged."""
    for number in numbers:
        if not is_number(number):
            raise _not_a_number(cx, number)
    kinds = [number.kind if isinstance(number, Scalar) else number for number in numbers]
    literals = [number.value for number in numbers if isinstance(number, Literal)]
    # Floats go first: once the result is one, no integer is too large and no two integers clash.
    typed = sorted((kind for kind in kinds if isinstance(kind, Kind)), key=lambda kind: not kind.dtype.is_float)
    if any(isinstance(literal, float) for literal in literals) and not (typed and typed[0].dtype.is_float):
        return Kind(cx.float, weak=not typed and cx.float is f64)
    kind = functools.reduce(functools.partial(_meet, cx), typed, BOOL)
    for literal in literals:
        if not (isinstance(literal, bool) or kind.dtype.is_float):
            kind = _widened_for(cx, kind, int(literal))
    return kind


def arithmetic_kind(cx: Context, *numbers: Value) -> Kind:
    """Like `common_kind`, with bools counting as Python's 0 and 1."""
    kind = common_kind(cx, *numbers)
    return PYTHON_INT if kind.dtype.is_bool else kind


def _meet(cx: Context, first: Kind, second: Kind) -> Kind:
    if first.dtype is second.dtype:
        return Kind(first.dtype, first.weak and second.weak)
    narrow, wide = sorted((first, second), key=lambda kind: (kind.dtype.is_float, kind.dtype.max, kind.dtype.bits))
    if wide.dtype.is_float:
        return narrow if wide.weak and narrow.dtype.is_float else wide
    if wide.dtype is u64 and narrow.dtype.is_signed and not narrow.weak:
        raise cx.error(
            f"no integer type holds both {narrow.describe()} and a u64", "convert one, with tack.u64(x) or tack.i64(x)"
        )
    if wide.dtype is u64 or not narrow.dtype.is_signed:
        return wide
    return Kind(as_dtype(np.promote_types(narrow.dtype.numpy_dtype, wide.dtype.numpy_dtype)))


def _widened_for(cx: Context, kind: Kind, integer: int) -> Kind:
    if not i64.min <= integer <= u64.max:
        raise cx.error(f"an integer of {integer.bit_length()} bits does not fit any type", "write it as a float")
    if kind.dtype.is_integer and kind.dtype.min <= integer <= kind.dtype.max:
        return kind
    return _meet(cx, kind, PYTHON_INT if integer <= i64.max else Kind(u64))


def convert(cx: Context, number: Value, dtype: DType) -> Op:
    """Convert a number as `astype` would."""
    if isinstance(number, Scalar):
        return cx.cast(number.op, dtype)
    if not isinstance(number, Literal):
        raise _not_a_number(cx, number)
    try:
        return cx.const(number.value, dtype)
    except OverflowError:
        raise cx.error("this integer is too large for a float") from None


def _not_a_number(cx: Context, value: Value) -> CompileError:
    return cx.error(f"expected a number, not {value.describe()}", value.arithmetic_hint)


def typed(cx: Context, number: Value) -> Scalar:
    """Give a literal the type that it has when it meets no other."""
    kind = common_kind(cx, number)
    return Scalar(convert(cx, number, kind.dtype), kind.weak)


def as_index(cx: Context, number: Value, role: str) -> Scalar:
    """Return a number as an integer of its own type. `role` says what it is for, if it is none."""
    if not is_number(number) or not common_kind(cx, number).dtype.is_integer:
        hint = "convert it with int(x), or divide with //" if is_number(number) else None
        raise cx.error(f"{role} must be an integer, not {number.describe()}", hint)
    return typed(cx, number)


def as_python_int(cx: Context, number: Value, role: str) -> Scalar:
    """Like `as_index`, and convert it to i64."""
    return Scalar(cx.cast(as_index(cx, number, role).op, i64), weak=True)


def truth(cx: Context, number: Value) -> Op:
    """Return whether a number is other than zero."""
    return convert(cx, number, boolean)


def named(value: Value) -> Value:
    """Return a value as a name holds it: rounded, so that nothing more fuses with it."""
    return value.map(lambda part: replace(part, fusable=False) if isinstance(part, Scalar) and part.fusable else part)
