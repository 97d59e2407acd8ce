"""Constants, conversions, comparisons and arithmetic.

Integer results wrap. `add`, `sub`, `mul`, `neg` and `cast` may carry `exact=True`: a proof that, wherever the op
really runs, it does not. An `add` of floats may carry `unordered=True`: the loop whose total it extends may group its
terms in any way.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tack.ir.table import Attributes, declare, declare_scalar, expect, is_integer
from tack.ir.table import uniform_overloads as over
from tack.ir.types import FLOATS, INTEGERS, NUMBERS, SCALARS, DType, Type, as_dtype, boolean


def _constant_rule(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type | None:
    expect(not operands and isinstance(asked, DType), "takes no operands and gives a scalar")
    assert isinstance(asked, DType)
    value, held = attrs["value"], asked(attrs["value"]).item()
    expect(type(value) is type(held) and (held == value or value != value), f"{value!r} is not a {asked}")
    return asked


def _table_rule(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type | None:
    expect(len(operands) == 1 and is_integer(operands[0]), "takes one integer")
    expect(isinstance(asked, DType) and len(attrs["values"]) > 0, "gives a scalar from at least one value")
    return asked


def _table(dtype: DType, attrs: Attributes) -> Callable[[Any], Any]:
    values = [dtype(value) for value in attrs["values"]]
    return lambda index: values[index if 0 <= index < len(values) else -1]


def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    if not (np.isfinite(a) and np.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not np.isfinite(c):
        return c
    (a_top, a_bottom), (b_top, b_bottom), (c_top, c_bottom) = (value.as_integer_ratio() for value in (a, b, c))
    top = a_top * b_top * c_bottom + c_top * a_bottom * b_bottom
    return _round_once(top, a_bottom * b_bottom * c_bottom, type(a))


def _round_once(top: int, power_of_two: int, numpy_type: Any) -> Any:
    """Round a fraction to a float type directly: going through f64 would round an f32 twice."""
    limits = np.finfo(numpy_type)
    exponent = 1 - power_of_two.bit_length()
    dropped = max(abs(top).bit_length() - limits.nmant - 1, limits.minexp - limits.nmant - exponent, 0)
    kept, rest = divmod(abs(top), 1 << dropped)
    if 2 * rest > 1 << dropped or (2 * rest == 1 << dropped and kept % 2):
        kept += 1
    magnitude = np.ldexp(numpy_type(kept), exponent + dropped)
    return -magnitude if top < 0 else magnitude


def _quotient(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b


def _divisible(dtype: DType, a: Any, b: Any) -> bool:
    return bool(b != 0) and not (b == -1 and a == dtype.min)


def _power(base: Any, exponent: Any) -> Any:
    dtype = as_dtype(base.dtype)
    if dtype.is_float:
        return dtype(np.float_power(np.float64(base), np.float64(exponent)))
    if exponent < 0:
        return dtype(int(base) ** (int(exponent) % 2) if abs(int(base)) == 1 else 0)
    return dtype(pow(int(base), int(exponent), 1 << dtype.bits))


def _convert(dtype: DType, attrs: Attributes) -> Callable[[Any], Any]:
    return dtype if dtype.is_integer else dtype.numpy_dtype.type


def _fits(dtype: DType, value: Any) -> bool:
    return math.isfinite(value) and dtype.min <= int(value) <= dtype.max


declare(
    "const",
    "The Python bool, int or float `value`, which its type holds exactly.",
    _constant_rule,
    attributes=("value",),
    bind_meaning=lambda dtype, attrs: lambda: dtype(attrs["value"]),
    required=True,
)
declare(
    "table",
    "The entry of the constant tuple `values` at an index. An index outside it gives the last entry.",
    _table_rule,
    attributes=("values",),
    bind_meaning=_table,
)

_meaning: Callable[..., Any]
_FLOAT_TO_INTEGER = [((source,), result) for source in FLOATS for result in INTEGERS]
declare_scalar(
    "cast",
    "Convert, other than from float to integer. Integers wrap, floats round to nearest, and bool is `!= 0`.",
    [((a,), b) for a in SCALARS for b in SCALARS if a is not b and not (a.is_float and b.is_integer)],
    bind_meaning=_convert,
    required=True,
)
declare_scalar(
    "to_int", "Truncate a float to an integer, saturating. NaN gives 0.", _FLOAT_TO_INTEGER, bind_meaning=_convert
)
declare_scalar(
    "to_int_unchecked",
    "Truncate a float to an integer type that holds the result.",
    _FLOAT_TO_INTEGER,
    bind_meaning=_convert,
    domain=_fits,
    required=True,
)
declare_scalar(
    "select",
    "The second operand if the first is true, else the third.",
    [((boolean, dtype, dtype), dtype) for dtype in SCALARS],
    meaning=lambda condition, a, b: a if condition else b,
    required=True,
)

for _code, _meaning in {"eq": operator.eq, "ne": operator.ne}.items():
    declare_scalar(_code, "Compare. NaN equals nothing.", over(SCALARS, 2, boolean), meaning=_meaning, required=True)
for _code, _meaning in {"lt": operator.lt, "le": operator.le}.items():
    declare_scalar(_code, "Compare. With NaN it is false.", over(NUMBERS, 2, boolean), meaning=_meaning, required=True)

declare_scalar("add", "a + b", over(NUMBERS, 2), meaning=operator.add, required=True)
declare_scalar("sub", "a - b", over(NUMBERS, 2), meaning=operator.sub, required=True)
declare_scalar("mul", "a * b", over(NUMBERS, 2), meaning=operator.mul, required=True)
declare_scalar("neg", "-a", over(NUMBERS, 1), meaning=operator.neg, required=True)
declare_scalar("div", "a / b, correctly rounded.", over(FLOATS, 2), meaning=operator.truediv, required=True)
declare_scalar("muladd", "a * b + c, rounded once or twice.", over(FLOATS, 3), meaning=lambda a, b, c: a * b + c)
declare_scalar("fma", "a * b + c, rounded once.", over(FLOATS, 3), meaning=_fused_multiply_add)
declare_scalar("abs", "The magnitude. The least signed integer gives itself.", over(NUMBERS, 1), meaning=abs)

_TRUNCATING: dict[str, Callable[..., Any]] = {"quot": _quotient, "rem": np.fmod}
for _code, _meaning in _TRUNCATING.items():
    declare_scalar(
        _code,
        "Of a division that rounds towards zero, has no zero divisor and does not overflow.",
        over(INTEGERS, 2),
        meaning=_meaning,
        domain=_divisible,
        required=True,
    )
declare_scalar(
    "floordiv", "Python's //. An integer divided by zero gives 0.", over(NUMBERS, 2), meaning=np.floor_divide
)
declare_scalar("mod", "Python's %. An integer modulo zero gives 0.", over(NUMBERS, 2), meaning=np.remainder)
declare_scalar(
    "pow", "a ** b. For integers, a negative exponent truncates the result.", over(NUMBERS, 2), meaning=_power, ulps=4
)

# NumPy's fmin and fmax give NaN for a signalling NaN.
_PREFERRING_NUMBERS: dict[str, Callable[..., Any]] = {
    "min": lambda a, b: b if a != a or b < a else a,
    "max": lambda a, b: b if a != a or b > a else a,
}
for _code, _meaning in _PREFERRING_NUMBERS.items():
    declare_scalar(
        _code, "Gives the other operand for a NaN, and either zero on a tie.", over(NUMBERS, 2), meaning=_meaning
    )
for _code, _meaning in {"minimum": np.minimum, "maximum": np.maximum}.items():
    declare_scalar(_code, "Gives NaN for a NaN, and either zero on a tie.", over(FLOATS, 2), meaning=_meaning)

#: The ops by which a reduction or an atomic update may combine values, in any order.
COMBINERS = ("add", "mul", "min", "max", "minimum", "maximum", "and", "or", "xor")


def identity_of(combiner: str, dtype: DType) -> Any:
    """Return the number that leaves every other unchanged under a combiner."""
    if dtype.is_float:
        return {"add": -0.0, "mul": 1.0, "minimum": math.inf, "maximum": -math.inf}.get(combiner, math.nan)
    return dtype({"mul": 1, "min": dtype.max, "max": dtype.min, "and": -1}.get(combiner, 0)).item()
