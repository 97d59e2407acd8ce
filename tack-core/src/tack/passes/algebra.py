"""Identities that make one op simpler. Each gives the very same bits, and uses only ops that every backend has."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from tack.ir import DType, Op, i32, i64, u32


class Emitter(Protocol):
    """Where the simpler ops go, to be simplified in their turn."""

    def emit(self, code: str, *args: Op, type: DType | None = None, **attrs: Any) -> Op:
        """Add an op."""

    def const(self, value: Any, dtype: DType) -> Op:
        """Return a constant."""


_COMMUTATIVE = frozenset(("add", "mul", "and", "or", "xor", "eq", "ne"))


def canonical_operands(code: str, args: tuple[Op, ...]) -> tuple[Op, ...]:
    """Put the constant of a commutative op on the right, where the identities look for it."""
    return args[::-1] if code in _COMMUTATIVE and args[0].code == "const" else args


def simpler(out: Emitter, op: Op) -> Op | None:
    """Return something simpler that equals an op, or None."""
    rule = _RULES.get(op.code)
    return rule(out, op, *op.args) if rule else None


def _add(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    if op.dtype.is_float or right.constant is None:
        return None
    if right.constant == 0:
        return left
    if left.code == "add" and left.args[1].constant is not None:
        total = left.args[1].constant + right.constant
        exact = left.attrs.get("exact") and op.attrs.get("exact") and op.dtype.min <= total <= op.dtype.max
        return out.emit("add", left.args[0], out.const(total, op.dtype), **(op.attrs if exact else {}))
    return None


def _sub(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    if op.dtype.is_float:
        return None
    if left is right:
        return out.const(0, op.dtype)
    if left.code == "add" and right in left.args:
        return left.args[left.args[0] is right]
    if right.constant is not None and op.dtype.min <= -right.constant <= op.dtype.max:
        return out.emit("add", left, out.const(-right.constant, op.dtype), **op.attrs)
    return None


def _mul(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    if right.constant == 1:
        return left
    if right.constant == -1:
        return out.emit("neg", left, **op.attrs)
    return right if right.constant == 0 and op.dtype.is_integer else None


def _muladd(out: Emitter, op: Op, first: Op, second: Op, addend: Op) -> Op | None:
    for factor, other in ((first, second), (second, first)):
        if factor.constant in (1, -1):
            return out.emit("add" if factor.constant == 1 else "sub", addend, other)
    return None


def _div(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    """Dividing by a power of two is multiplying by its reciprocal, if both are normal numbers."""
    divisor, tiny = right.constant, float(np.finfo(op.dtype.numpy_dtype).tiny)
    if divisor and abs(math.frexp(divisor)[0]) == 0.5 and tiny <= abs(divisor) <= 1 / tiny:
        return out.emit("mul", left, out.const(1 / divisor, op.dtype))
    return None


def _by_power_of_two(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    divisor = right.constant
    if op.dtype.is_float or divisor is None or divisor <= 0 or divisor & (divisor - 1):
        return None
    if op.code in ("quot", "rem") and op.dtype.is_signed and divisor > 1:
        return None
    if op.code in ("mod", "rem"):
        return out.emit("and", left, out.const(divisor - 1, op.dtype))
    return out.emit("shr_unchecked", left, out.const(divisor.bit_length() - 1, op.dtype))


def _shift(out: Emitter, op: Op, value: Op, amount: Op) -> Op | None:
    if amount.constant == 0:
        return value
    if op.code in ("shl", "shr") and amount.constant in range(op.dtype.bits):
        return out.emit(f"{op.code}_unchecked", value, amount)
    return None


def _bitwise(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    if left is right:
        return out.const(0, op.dtype) if op.code == "xor" else left
    if right.constant == 0:
        return right if op.code == "and" else left
    if op.code == "and" and (right.constant or 0) > 0 and (low := _low_shift(out, left, right.constant.bit_length())):
        return out.emit("cast", out.emit("and", low, out.const(right.constant, u32)), type=op.dtype)
    if right.constant == (-1 if op.dtype.is_signed else op.dtype.max):
        return out.emit("not", left) if op.code == "xor" else left if op.code == "and" else right
    return None


def _low_shift(out: Emitter, value: Op, bits: int) -> Op | None:
    """Redo a 64-bit right shift in 32 bits, if the low bits that are wanted of it come from the low half."""
    amount = value.args[1].constant if value.code == "shr_unchecked" and value.dtype.bits == 64 else None
    if amount is None or amount + bits > 32:
        return None
    return out.emit("shr_unchecked", out.emit("cast", value.args[0], type=u32), out.const(amount, u32))


def _involution(out: Emitter, op: Op, operand: Op) -> Op | None:
    if operand.code == op.code:
        return operand.args[0]
    if op.code == "not" and operand.code in ("eq", "ne"):
        return out.emit("ne" if operand.code == "eq" else "eq", *operand.args)
    if op.code == "not" and operand.code in ("lt", "le") and operand.args[0].dtype.is_integer:
        return out.emit("le" if operand.code == "lt" else "lt", *operand.args[::-1])
    return None


def _compare(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    return out.const(op.code in ("eq", "le"), op.dtype) if left is right and not left.dtype.is_float else None


def _extreme(out: Emitter, op: Op, left: Op, right: Op) -> Op | None:
    return left if left is right else None


def _select(out: Emitter, op: Op, condition: Op, if_true: Op, if_false: Op) -> Op | None:
    if condition.constant is not None or if_true is if_false:
        return if_true if condition.constant else if_false
    if condition.code == "not":
        return out.emit("select", condition.args[0], if_false, if_true)
    if not op.dtype.is_bool:
        return None
    if if_false is condition or if_false.constant is False:
        return out.emit("and", condition, if_true)
    if if_true is condition or if_true.constant is True:
        return out.emit("or", condition, if_false)
    return None


def _cast(out: Emitter, op: Op, operand: Op) -> Op | None:
    """Skip a step in the middle that loses nothing, or only bits that the second step drops anyway."""
    if op.dtype.is_integer and not op.attrs and (low := _low_shift(out, operand, op.dtype.bits)):
        return low if low.type is op.type else out.emit("cast", low, type=op.dtype)
    if op.dtype is i32 and op.attrs.get("exact") and _is_clamped_conversion(operand):
        return _saturated(out, operand)
    if operand.code != "cast" or operand.args[0].dtype.is_float:
        return None
    source, middle, result = operand.args[0].dtype, operand.dtype, op.dtype
    if not middle.is_integer:
        return None
    keeps_value = operand.attrs.get("exact") or (middle.min <= source.min and source.max <= middle.max)
    if not keeps_value and not (result.is_integer and result.bits <= middle.bits):
        return None
    if source is result:
        return operand.args[0]
    if source.bits > middle.bits and result.is_float:
        return None  # The narrow integer is the cheaper one to convert.
    return out.emit("cast", operand.args[0], type=result, **(op.attrs if keeps_value else {}))


def _is_clamped_conversion(value: Op) -> bool:
    """Tell whether an i64 is a float's whole part, perhaps held between bounds of 32 bits, as an index often is."""
    while value.code in ("min", "max"):
        unbounded = [arg for arg in value.args if not _fits_i32(arg)]
        if len(unbounded) != 1:
            return False
        (value,) = unbounded
    return value.code == "to_int" and value.dtype is i64


def _fits_i32(value: Op) -> bool:
    return value.args[0].dtype is i32 if value.code == "cast" else value.code == "const" and abs(value.constant) < 2**31


def _saturated(out: Emitter, value: Op) -> Op:
    """Redo such a value in i32, which gives the same wherever it fits: saturating commutes with `min` and `max`."""
    if value.code in ("min", "max"):
        return out.emit(value.code, *(_saturated(out, arg) for arg in value.args))
    if value.code == "to_int":
        return out.emit("to_int", value.args[0], type=i32)
    return value.args[0] if value.code == "cast" else out.const(value.constant, i32)


def _bitcast(out: Emitter, op: Op, operand: Op) -> Op | None:
    return operand.args[0] if operand.code == "bitcast" and operand.args[0].type is op.type else None


def _lane(out: Emitter, op: Op, pack: Op) -> Op | None:
    return pack.args[int(op.attrs["lane"])] if pack.code == "pack" else None


_RULES: dict[str, Callable[..., Op | None]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "muladd": _muladd,
    "fma": _muladd,
    "select": _select,
    "cast": _cast,
    "bitcast": _bitcast,
    "lane": _lane,
    **dict.fromkeys(("floordiv", "mod", "quot", "rem"), _by_power_of_two),
    **dict.fromkeys(("shl", "shr", "shl_unchecked", "shr_unchecked"), _shift),
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
    **dict.fromkeys(("neg", "not"), _involution),
    **dict.fromkeys(("eq", "ne", "lt", "le"), _compare),
    **dict.fromkeys(("min", "max"), _extreme),
}
