"""Python's operators on numbers, by the names of the IR's ops."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from tack.frontend.context import Context
from tack.frontend.promotion import arithmetic_kind, common_kind, convert, is_number, typed
from tack.frontend.values import Kind, Literal, Scalar, Value, known
from tack.ir import Op, i64, u64

#: Each operator's symbol, and what it does to literals.
OPERATORS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "add": ("+", operator.add),
    "sub": ("-", operator.sub),
    "mul": ("*", operator.mul),
    "div": ("/", operator.truediv),
    "floordiv": ("//", operator.floordiv),
    "mod": ("%", operator.mod),
    "pow": ("**", operator.pow),
    "shl": ("<<", operator.lshift),
    "shr": (">>", operator.rshift),
    "and": ("&", operator.and_),
    "or": ("|", operator.or_),
    "xor": ("^", operator.xor),
    "eq": ("==", operator.eq),
    "ne": ("!=", operator.ne),
    "lt": ("<", operator.lt),
    "le": ("<=", operator.le),
    "gt": (">", operator.gt),
    "ge": (">=", operator.ge),
}
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ON_BITS = ("shl", "shr", "and", "or", "xor")
_KEEP_BOOLS = ("and", "or", "xor")
#: Past this, repeated multiplication could miss the 4 ulp that `pow` promises.
_MOST_FLOAT_FACTORS = 5


def binary(cx: Context, code: str, left: Value, right: Value) -> Value:
    """Lower one of the OPERATORS."""
    _require_numbers(cx, code, left, right)
    if isinstance(left, Literal) and isinstance(right, Literal) and (folded := _fold(code, left.value, right.value)):
        return folded
    if code in COMPARISONS:
        return Scalar(_compare(cx, code, left, right))
    if code == "pow":
        return power(cx, left, right)
    if code == "div" and not any(map(_is_float, (left, right))):
        left = Scalar(convert(cx, left, cx.float))
    kind = (common_kind if code in _KEEP_BOOLS else arithmetic_kind)(cx, left, right)
    if kind.dtype.is_float and code in ("add", "sub") and (fused := _fuse(cx, code, left, right, kind)):
        return fused
    op = _emit(cx, code, convert(cx, left, kind.dtype), convert(cx, right, kind.dtype))
    return Scalar(op, kind.weak, fusable=code == "mul" and op.code == "mul" and kind.dtype.is_float)


def combine(cx: Context, code: str, start: Value, numbers: Iterable[Value]) -> Value:
    """Fold numbers into a start by one operator, from the left."""
    for number in numbers:
        start = binary(cx, code, start, number)
    return start


def _is_float(number: Value) -> bool:
    return number.op.dtype.is_float if isinstance(number, Scalar) else isinstance(known(number), float)


def _require_numbers(cx: Context, code: str, left: Value, right: Value) -> None:
    complaint = f"'{OPERATORS[code][0]}' cannot combine {left.describe()} and {right.describe()}"
    for operand in (left, right):
        if not is_number(operand):
            raise cx.error(complaint, operand.arithmetic_hint)
        if code in _ON_BITS and _is_float(operand):
            raise cx.error(complaint, "it takes integers: convert with int(x), or read the bits with tack.bitcast")


def _fold(code: str, left: float, right: float) -> Literal | None:
    """Compute as Python does. Where Python would raise, or never finish, the kernel's own rules apply instead."""
    if code in ("pow", "shl") and isinstance(left + right, int) and (right > 4096 or abs(left) > 2**4096):
        return None
    try:
        result = OPERATORS[code][1](left, right)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(result, complex) else Literal(result)


def _emit(cx: Context, code: str, left: Op, right: Op) -> Op:
    """Leave out what adds 0 or multiplies by 1, which the indices of loops and views are full of."""
    if left.dtype.is_integer and code in ("add", "sub", "mul"):
        neutral = int(code == "mul")
        if right.constant == neutral:
            return left
        if left.constant == neutral and code != "sub":
            return right
    return cx.emit(code, left, right)


def _fuse(cx: Context, code: str, left: Value, right: Value, kind: Kind) -> Scalar | None:
    for product, addend in ((right, left), (left, right)):
        if isinstance(product, Scalar) and product.fusable and product.op.dtype is kind.dtype:
            (factor, other), term = product.op.args, convert(cx, addend, kind.dtype)
            if code == "sub" and product is right:
                factor = cx.emit("neg", factor)
            elif code == "sub":
                term = cx.emit("neg", term)
            return Scalar(cx.emit("muladd", factor, other, term), kind.weak)
    return None


def _compare(cx: Context, code: str, left: Value, right: Value) -> Op:
    if code in ("gt", "ge"):
        code, left, right = {"gt": "lt", "ge": "le"}[code], right, left
    if not (_is_float(left) or _is_float(right)):
        for signed, unsigned, if_negative in ((left, right, code != "eq"), (right, left, code == "ne")):
            if _may_be_negative(signed) and common_kind(cx, unsigned).dtype is u64:
                # No type holds both, but the answer is still plain.
                negative = cx.emit("lt", convert(cx, signed, i64), cx.const(0, i64))
                as_unsigned = cx.emit(code, convert(cx, left, u64), convert(cx, right, u64))
                return cx.emit("select", negative, cx.const(if_negative, negative.dtype), as_unsigned)
    dtype = (common_kind if code in ("eq", "ne") else arithmetic_kind)(cx, left, right).dtype
    return cx.emit(code, convert(cx, left, dtype), convert(cx, right, dtype))


def _may_be_negative(integer: Value) -> bool:
    return integer.op.dtype.is_signed if isinstance(integer, Scalar) else bool(known(integer) < 0)


def power(cx: Context, base: Value, exponent: Value) -> Scalar:
    """Lower `base ** exponent`. A small constant exponent becomes multiplications."""
    kind, constant = arithmetic_kind(cx, base, exponent), known(exponent)
    is_negated = kind.weak and isinstance(exponent, Scalar) and exponent.op.code == "neg"
    if kind.dtype.is_integer and (is_negated or (constant or 0) < 0):
        kind = Kind(cx.float)
    elif kind.dtype.is_integer and (cx.debug or kind.weak):
        natural = _compare(cx, "ge", exponent, Literal(0))
        cx.check(natural, ValueError, "an integer to the negative power {} is no integer", typed(cx, exponent).op)
    dtype = kind.dtype
    value = convert(cx, base, dtype)
    if constant == 0.5:
        return Scalar(cx.emit("sqrt", value), kind.weak)
    if constant in (-0.5, 1.5, -1.5):
        return Scalar(_half_power(cx, value, constant), kind.weak)
    if constant in (-1, -2):
        reciprocal = cx.emit("div", cx.const(1, dtype), value)
        return Scalar(_multiply_out(cx, reciprocal, int(-constant)), kind.weak)
    if constant is not None and (dtype.is_integer or constant in range(_MOST_FLOAT_FACTORS + 1)):
        op = _multiply_out(cx, value, int(constant))
        return Scalar(op, kind.weak, fusable=dtype.is_float and op.code == "mul" and op is not value)
    return Scalar(cx.emit("pow", value, convert(cx, exponent, dtype)), kind.weak)


def _half_power(cx: Context, base: Op, exponent: float) -> Op:
    """Raise to -0.5, 1.5 or -1.5 through a square root, as forces between particles do. The error is under 3 ulp."""
    size = cx.emit("abs", base)
    # Where `sqrt` gives -0.0 and NaN, `pow` treats -0.0 and -inf as their magnitudes.
    is_finite = cx.emit("lt", size, cx.const(math.inf, base.dtype))
    is_negative = cx.emit("and", cx.emit("lt", base, cx.const(0, base.dtype)), is_finite)
    root = cx.emit("sqrt", cx.emit("select", is_negative, base, size))
    if exponent == 1.5:
        return cx.emit("mul", size, root)
    if exponent == -0.5:
        return cx.emit("div", cx.const(1, base.dtype), root)
    # An exact scaling keeps the divisor normal wherever the result is neither 0 nor infinite.
    is_large = cx.emit("lt", cx.const(1, base.dtype), size)
    scale = cx.emit("select", is_large, cx.const(2.0**-60, base.dtype), cx.const(2.0**60, base.dtype))
    return cx.emit("div", scale, cx.emit("mul", cx.emit("mul", size, scale), root))


def _multiply_out(cx: Context, base: Op, exponent: int) -> Op:
    if exponent < 2:
        return base if exponent else cx.const(1, base.dtype)
    root = _multiply_out(cx, base, exponent // 2)
    square = cx.emit("mul", root, root)
    return cx.emit("mul", square, base) if exponent % 2 else square


def negate(cx: Context, number: Value) -> Value:
    """Lower `-number`."""
    if isinstance(number, Literal):
        return Literal(-number.value)
    kind = arithmetic_kind(cx, number)
    return Scalar(cx.emit("neg", convert(cx, number, kind.dtype)), kind.weak)


def plus(cx: Context, number: Value) -> Value:
    """Lower `+number`."""
    if isinstance(number, Literal):
        return Literal(+number.value)
    kind = arithmetic_kind(cx, number)
    return Scalar(convert(cx, number, kind.dtype), kind.weak)


def invert(cx: Context, number: Value) -> Value:
    """Lower `~number`. For a run-time bool it is `not`, as in NumPy."""
    if is_number(number) and _is_float(number):
        raise cx.error(f"'~' takes an integer, not {number.describe()}")
    if isinstance(number, Literal):
        return Literal(~int(number.value))
    scalar = typed(cx, number)
    return Scalar(cx.emit("not", scalar.op), scalar.weak)


def apply(cx: Context, code: str, *numbers: Value) -> Scalar:
    """Lower an op of the table whose operands share a type."""
    kind = arithmetic_kind(cx, *numbers)
    op = cx.emit(code, *(convert(cx, number, kind.dtype) for number in numbers))
    return Scalar(op, kind.weak and op.dtype is kind.dtype)
