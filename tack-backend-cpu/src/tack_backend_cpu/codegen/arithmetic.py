"""The ops that are a function of their operands alone. One spelling serves a scalar and a vector.

No instruction here may give poison or trap, even on the garbage in an inactive lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from tack.ir import DType
from tack_backend_cpu.llvm_text import BIT, Value

#: Takes the type of the first operand, and the operands.
_Spelling: TypeAlias = Callable[..., Value]


def compute(code: str, dtype: DType, *operands: Value) -> Value:
    """Write an op whose first operand has a type."""
    return _SPELLINGS[code](dtype, *operands)


def fold_lanes(combiner: str, dtype: DType, vector: Value) -> Value:
    """Combine the lanes of a vector, pairwise."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = compute(combiner, dtype, vector.shuffle(range(half)), vector.shuffle(range(half, 2 * half)))
    return vector


def _signed(dtype: DType, name: str) -> str:
    return f"{'s' if dtype.is_signed or dtype.is_float else 'u'}{name}"


def _is_nan(value: Value) -> Value:
    return value.compare("uno", value)


def _extreme(name: str, keeps_nan: bool) -> _Spelling:
    def spell(dtype: DType, a: Value, b: Value) -> Value:
        if not dtype.is_float:
            return a.intrinsic(_signed(dtype, name), b)
        if b.is_constant:
            a, b = b, a
        # This is one instruction on x86, and gives `a` if either is NaN. The test of a constant folds away.
        plain = b.compare("slt" if name == "min" else "sgt", a).select(b, a)
        return _is_nan(b if keeps_nan else a).select(b, plain)

    return spell


def _negate(dtype: DType, a: Value) -> Value:
    return a.code.value(a.type, f"fneg {a}") if dtype.is_float else a.like(0) - a


def _absolute(dtype: DType, a: Value) -> Value:
    if dtype.is_float:
        return a.intrinsic("fabs")
    return a.intrinsic("abs", a.code.constant(False, BIT)) if dtype.is_signed else a


def _shift_right(dtype: DType, a: Value, amount: Value) -> Value:
    if dtype.is_signed:
        return a.apply("ashr", amount.intrinsic("umin", dtype.bits - 1))
    return amount.compare("ult", dtype.bits).select(a.apply("lshr", amount), 0)


def _multiply_high(dtype: DType, a: Value, b: Value) -> Value:
    wide = f"i{2 * dtype.bits}"
    product = a.resize(wide, dtype.is_signed) * b.resize(wide, dtype.is_signed)
    return product.apply("lshr", dtype.bits).resize(a.element)


def _instruction(name: str) -> _Spelling:
    return lambda dtype, a, b: a.apply(name, b)


def _intrinsic(name: str) -> _Spelling:
    return lambda dtype, a, *others: a.intrinsic(name, *others)


_SPELLINGS: dict[str, _Spelling] = {
    **{name: _instruction(name) for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc", "copysign", "fma")},
    "div": lambda dtype, a, b: a / b,
    "neg": _negate,
    "abs": _absolute,
    "not": lambda dtype, a: ~a,
    "select": lambda dtype, condition, a, b: condition.select(a, b),
    "eq": lambda dtype, a, b: a.equals(b),
    "ne": lambda dtype, a, b: a.differs(b),
    "lt": lambda dtype, a, b: a.compare(_signed(dtype, "lt"), b),
    "le": lambda dtype, a, b: a.compare(_signed(dtype, "le"), b),
    "min": _extreme("min", keeps_nan=False),
    "max": _extreme("max", keeps_nan=False),
    "minimum": _extreme("min", keeps_nan=True),
    "maximum": _extreme("max", keeps_nan=True),
    "rint": _intrinsic("roundeven"),
    "isnan": lambda dtype, a: _is_nan(a),
    "isinf": lambda dtype, a: a.intrinsic("fabs").equals(math.inf),
    "isfinite": lambda dtype, a: a.intrinsic("fabs") < math.inf,
    "signbit": lambda dtype, a: a.convert("bitcast", f"i{dtype.bits}") < 0,
    "shl": lambda dtype, a, amount: amount.compare("ult", dtype.bits).select(a.apply("shl", amount), 0),
    "shr": _shift_right,
    "shl_unchecked": lambda dtype, a, amount: a.apply("shl", amount).freeze(),
    "shr_unchecked": lambda dtype, a, amount: a.apply("ashr" if dtype.is_signed else "lshr", amount).freeze(),
    "popcount": _intrinsic("ctpop"),
    "clz": lambda dtype, a: a.intrinsic("ctlz", a.code.constant(False, BIT)),
    "ctz": lambda dtype, a: a.intrinsic("cttz", a.code.constant(False, BIT)),
    "rotl": lambda dtype, a, amount: a.intrinsic("fshl", a, amount),
    "rotr": lambda dtype, a, amount: a.intrinsic("fshr", a, amount),
    "mul_hi": _multiply_high,
    "add_sat": lambda dtype, a, b: a.intrinsic(_signed(dtype, "add.sat"), b),
    "sub_sat": lambda dtype, a, b: a.intrinsic(_signed(dtype, "sub.sat"), b),
}
