"""The functions of numbers, in all their spellings: built-in, `math`, NumPy and Tack's own."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from tack.frontend import arithmetic
from tack.frontend.calls import implements
from tack.frontend.context import Context
from tack.frontend.intrinsics import MATH_NAMES
from tack.frontend.merging import select
from tack.frontend.promotion import arithmetic_kind, as_index, common_kind, convert, truth, typed
from tack.frontend.tensors import per_component
from tack.frontend.values import Literal, Scalar, Value
from tack.ir import OPS, DType, as_dtype, boolean, f32, f64, i32, i64, meaning_of

_NUMPY_SPELLINGS = {
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "pow": "float_power",
    "remainder": None,  # NumPy's is Python's %.
    "fmod": None,  # NumPy's keeps integers.
}
_NUMPY_OPERATORS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "div",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.left_shift: "shl",
    np.right_shift: "shr",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
#: Converting an integer for these loses nothing that their result would show, or gives the kernel's float.
_EXACT = ("floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite", "signbit")


def call_intrinsic(cx: Context, code: str, arguments: Sequence[Value]) -> Value:
    """Lower a scalar op of the table, per component. One that converts takes its result type last."""
    spec = OPS[code]
    count = len(spec.overloads[0][0]) + bool(spec.bind_meaning)
    if len(arguments) != count:
        raise cx.error(f"'{code}' takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
    if spec.bind_meaning:
        return per_component(cx, functools.partial(_converting, cx, code, arguments[1]), arguments[0])
    return per_component(cx, functools.partial(scalar_op, cx, code), *arguments)


def _converting(cx: Context, code: str, result: Value, number: Value) -> Value:
    spelling = getattr(result, "dtype", None)
    if not isinstance(spelling, DType):
        raise cx.error(f"'{code}' takes a type last, not {result.describe()}")
    source = common_kind(cx, number).dtype
    if isinstance(number, Literal) and code == "bitcast":  # A literal takes the width that it needs.
        source = as_dtype(f"{'f' if source.is_float and spelling.bits >= 32 else 'u'}{spelling.bits}")
    if source is not spelling and ((source,), spelling) not in OPS[code].overloads:
        hint = "both types must have the same width" if code == "bitcast" else None
        raise cx.error(f"'{code}' cannot turn {source} into {spelling}", hint)
    op = convert(cx, number, source)
    return Scalar(op if source is spelling else cx.emit(code, op, type=spelling))


def scalar_op(cx: Context, code: str, *numbers: Value) -> Value:
    """Lower a scalar op of the table on numbers, converting them to a type that it takes."""
    if code == "select":
        return select(cx, truth(cx, numbers[0]), *numbers[1:])
    operands, exponent = (numbers[:1], numbers[1:]) if code == "ldexp" else (numbers, ())
    accepted = _operand_types(code)
    kind = (common_kind if boolean in accepted else arithmetic_kind)(cx, *operands)
    if not kind.dtype.is_integer and kind.dtype not in accepted:
        raise cx.error(f"'{code}' takes integers, not {kind.describe()}", "convert with int(x)")
    needs_float = kind.dtype not in accepted
    if (needs_float or kind.dtype.is_float) and all(isinstance(number, Literal) for number in numbers) and not exponent:
        return _fold(code, numbers)
    dtype = _float_for_integers(cx, code) if needs_float else kind.dtype
    ops = [convert(cx, number, dtype) for number in operands] + [_exponent(cx, number).op for number in exponent]
    op = cx.emit(code, *ops)
    return Scalar(op, kind.weak and op.dtype is kind.dtype)


@functools.cache
def _operand_types(code: str) -> frozenset[DType]:
    return frozenset(operands[0] for operands, _ in OPS[code].overloads)


def _fold(code: str, literals: Sequence[Value]) -> Literal:
    """Compute a function of literals in f64, so that the result is as weak as they are."""
    meaning = meaning_of(code, None, {})
    assert meaning is not None
    with np.errstate(all="ignore"):
        return Literal(meaning(*(f64(number.value) for number in literals if isinstance(number, Literal))).item())


def _float_for_integers(cx: Context, code: str) -> DType:
    if code in _EXACT:
        return cx.float
    if cx.float is f64:
        cx.warnings.append((cx.location, f"'{code}' of an integer is an f32; write float(x) to compute in f64"))
    return f32


def _exponent(cx: Context, number: Value) -> Scalar:
    exponent = as_index(cx, number, "the exponent of ldexp")
    if exponent.op.dtype.max > i32.max:
        exponent = arithmetic.apply(cx, "min", exponent, Literal(i32.max))
    if exponent.op.dtype.min < i32.min:
        exponent = arithmetic.apply(cx, "max", exponent, Literal(i32.min))
    return Scalar(cx.cast(exponent.op, i32))


def for_each_component(*functions: object) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Register a function of a context and numbers, which goes per component on vectors."""

    def register(lower: Callable[..., Value]) -> Callable[..., Value]:
        @functools.wraps(lower)
        def spread(cx: Context, *values: Value) -> Value:
            return per_component(cx, functools.partial(lower, cx), *values)

        return implements(*functions)(spread)

    return register


def _spell(code: str, *functions: object) -> None:
    implements(*filter(None, functions))(lambda cx, *values: call_intrinsic(cx, code, values))


def _spell_operator(code: str, function: object) -> None:
    for_each_component(function)(lambda cx, left, right, /: arithmetic.binary(cx, code, left, right))


def _spell_rounding(code: str, function: Callable[[float], int]) -> Callable[..., Value]:
    def rounded(cx: Context, number: Value, /) -> Value:
        if isinstance(number, Literal) and (isinstance(number.value, int) or math.isfinite(number.value)):
            return Literal(function(number.value))
        if not common_kind(cx, number).dtype.is_float:
            return _whole(cx, number)
        op = typed(cx, number).op
        return Scalar(cx.cast(op if code == "trunc" else cx.emit(code, op), i64), weak=True)

    return for_each_component(function)(rounded)


def _whole(cx: Context, integer: Value) -> Value:
    """Give an integer as a Python int, unless it is a u64, which only its own type holds."""
    scalar = typed(cx, integer)
    return scalar if scalar.op.dtype.max > i64.max else Scalar(cx.cast(scalar.op, i64), weak=True)


for _code in MATH_NAMES:
    _numpy_name = _NUMPY_SPELLINGS.get(_code, _code)
    _spell(_code, getattr(math, _code, None), _numpy_name and getattr(np, _numpy_name, None))
for _function, _code in _NUMPY_OPERATORS.items():
    _spell_operator(_code, _function)
_spell("min", np.fmin)
_spell("max", np.fmax)
_spell_rounding("floor", math.floor)
_spell_rounding("ceil", math.ceil)
_spell_rounding("trunc", math.trunc)
round_to_int = _spell_rounding("rint", round)
for_each_component(np.negative)(arithmetic.negate)
for_each_component(np.positive)(arithmetic.plus)
for_each_component(np.invert)(arithmetic.invert)


@for_each_component(int)
def _int(cx: Context, number: Value, /) -> Value:
    if isinstance(number, Literal) and (isinstance(number.value, int) or math.isfinite(number.value)):
        return Literal(int(number.value))
    return Scalar(convert(cx, number, i64), weak=True)


@for_each_component(float)
def to_float(cx: Context, number: Value, /) -> Value:
    """Lower `float(number)`, which also reads a constant string such as "inf"."""
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(spelling := getattr(number, "value", None), str | int | float):
            return Literal(float(spelling))
    return Scalar(convert(cx, number, cx.float))


@for_each_component(abs, np.abs)
def _abs(cx: Context, number: Value, /) -> Value:
    return Literal(abs(number.value)) if isinstance(number, Literal) else scalar_op(cx, "abs", number)


def _as_float(cx: Context, name: str, number: Value, others: Sequence[Value] = ()) -> Value:
    if isinstance(number, Literal) and all(isinstance(other, Literal) for other in others):
        return to_float(cx, number)
    if common_kind(cx, number, *others).dtype.is_float:
        return number
    return Scalar(convert(cx, number, _float_for_integers(cx, name)))


@for_each_component(math.fabs, np.fabs)
def _fabs(cx: Context, number: Value, /) -> Value:
    return _abs(cx, _as_float(cx, "fabs", number))


@for_each_component(math.pow, np.float_power)
def _float_power(cx: Context, base: Value, exponent: Value, /) -> Value:
    return arithmetic.binary(cx, "pow", _as_float(cx, "pow", base, [exponent]), exponent)


@for_each_component(math.log)
def _log(cx: Context, number: Value, base: Value | None = None, /) -> Value:
    logarithm = scalar_op(cx, "log", number)
    return logarithm if base is None else arithmetic.binary(cx, "div", logarithm, scalar_op(cx, "log", base))


@for_each_component(math.hypot)
def _hypot(cx: Context, first: Value, /, *others: Value) -> Value:
    return functools.reduce(functools.partial(scalar_op, cx, "hypot"), others, first) if others else _fabs(cx, first)


def extreme(cx: Context, code: str, left: Value, right: Value) -> Value:
    """Lower `min`, `max`, `minimum` or `maximum` on two numbers."""
    dtype = common_kind(cx, left, right).dtype
    if dtype.is_float:
        return scalar_op(cx, code, left, right)
    if isinstance(left, Literal) and isinstance(right, Literal):
        return Literal((min if code.startswith("min") else max)(left.value, right.value))
    if dtype.is_bool:
        return arithmetic.binary(cx, "and" if code.startswith("min") else "or", left, right)
    return scalar_op(cx, code[:3], left, right)


for_each_component(np.minimum)(lambda cx, left, right, /: extreme(cx, "minimum", left, right))
for_each_component(np.maximum)(lambda cx, left, right, /: extreme(cx, "maximum", left, right))
